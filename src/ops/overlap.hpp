// Whether strided tensors share memory. Where that is too costly to decide, they are taken to.
#pragma once

#include "rowjit/tensor.hpp"

namespace rowjit {

bool overlap(const Tensor& a, const Tensor& b);

// Whether two of its elements are at one address.
bool overlaps_itself(const Tensor& tensor);

}  // namespace rowjit
