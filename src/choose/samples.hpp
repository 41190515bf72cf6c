// The calls by which the cost model judges a bucket.
#pragma once

#include "choose/cost_model.hpp"

namespace rowjit {

// A few, spread over its widths and its numbers of rows. There are none if it has no calls.
std::vector<CallSize> sample_calls(const Signature& signature, const Bucket& bucket,
                                   const Target& target);

}  // namespace rowjit
