// A dense tensor in host memory that owns its elements.
#pragma once

#include <cstddef>
#include <vector>

#include "rowjit/tensor.hpp"

namespace rowjit::cli {

struct Array {
  DType dtype = DType::f32;
  Dims shape;
  std::vector<std::byte> bytes;

  [[nodiscard]] Tensor view() { return {bytes.data(), dtype, shape}; }
};

Array zeros(DType dtype, const Dims& shape);

// To a floating-point dtype, rounding each element once.
Array converted(Array array, DType dtype);

// The values that a conversion to this floating-point dtype would change.
std::size_t count_inexact(const Array& array, DType dtype);

}  // namespace rowjit::cli
