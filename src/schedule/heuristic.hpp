// Picks a bucket's schedule without timing anything.
#pragma once

#include "ir/problem.hpp"
#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"
#include "schedule/target.hpp"

namespace rowjit {

Schedule choose_schedule(const Signature& signature, const Bucket& bucket, const Target& target);

}  // namespace rowjit
