// The kernels that a symbolic shape can need.
#pragma once

#include <vector>

#include "choose/planning.hpp"
#include "ops/symbolic.hpp"

namespace rowjit {

// Every bucket that some call of the pattern falls into, the narrowest first. Beyond the dense
// class there may be some that none does.
std::vector<Bucket> reachable_buckets(const CallPattern& calls, const Planning& planning);

}  // namespace rowjit
