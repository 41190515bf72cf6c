#include "ir/problem.hpp"

#include <algorithm>
#include <cstdlib>

namespace rowjit {

std::pair<std::int64_t, std::size_t> Problem::span(std::size_t operand) const {
  if (bytes(operand) == 0) return {0, 0};
  std::int64_t lowest = 0;
  std::int64_t elements = 1;
  const auto extend = [&](std::int64_t stride, std::int64_t size) {
    lowest += std::min<std::int64_t>(stride * (size - 1), 0);
    elements += std::abs(stride * (size - 1));
  };
  extend(strides[operand].column, row_length(operand));
  for (std::int64_t axis = 0; axis < axes.count; ++axis)
    extend(strides[operand].rows[axis], axes.sizes[axis]);
  const auto size = static_cast<std::int64_t>(size_of(signature.dtypes[operand]));
  return {lowest * size, elements * size};
}

}  // namespace rowjit
