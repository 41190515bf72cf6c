// Checks results that are in device memory against the reference interpreter.
#pragma once

#include "reference/verify.hpp"

namespace rowjit {

// Rows of a problem in device memory, spread from the first to the last, with about `max_values`
// values in all. Sums across rows are checked only if that takes in every row.
Verdict verify_on_device(const Problem& problem, const Accuracy& accuracy, std::int64_t max_values);

}  // namespace rowjit
