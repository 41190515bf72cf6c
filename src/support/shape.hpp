// Sizes and printed forms of shapes.
#pragma once

#include <cstdint>
#include <string>

#include "rowjit/tensor.hpp"

namespace rowjit {

// Refuses a negative dimension, and a shape too large for any size in bytes to fit 63 bits.
std::int64_t element_count(const Dims& shape);

std::size_t byte_count(DType dtype, const Dims& shape);

// The tensor's own, or else those of a dense, row-major one.
Dims strides_of(const Tensor& tensor);

// "[4096, 50257]"
std::string to_string(const Dims& dims);

}  // namespace rowjit
