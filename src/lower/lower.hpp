// From a schedule to a module.
#pragma once

#include "lower/module.hpp"

namespace rowjit {

Module lower(const Signature& signature, const Bucket& bucket, const Schedule& schedule);

// What a thread holds from one pass to the next, and room for the work in hand.
int estimate_registers(const Signature& signature, const Module& module);

}  // namespace rowjit
