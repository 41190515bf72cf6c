// The kernels that a symbolic shape can need, where its calls have a list of several axes.
#pragma once

#include <vector>

#include "choose/planning.hpp"
#include "rowjit/pattern.hpp"

namespace rowjit {

// As reachable_buckets(). Any width between the least and the greatest product of the reduced sizes
// is taken to be possible.
std::vector<Bucket> reachable_along_axes(const CallPattern& pattern, const Planning& planning);

}  // namespace rowjit
