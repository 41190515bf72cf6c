#include "cli/array.hpp"

#include <array>
#include <cmath>

#include "ir/node.hpp"
#include "support/dtype.hpp"
#include "support/shape.hpp"

namespace rowjit::cli {

Array zeros(DType dtype, const Dims& shape) {
  return {dtype, shape, std::vector<std::byte>(byte_count(dtype, shape))};
}

Array converted(Array array, DType dtype) {
  if (array.dtype == dtype) return array;
  Array result = zeros(dtype, array.shape);
  const std::size_t from_size = size_of(array.dtype);
  const std::size_t to_size = size_of(dtype);
  for (std::size_t i = 0; i < result.bytes.size() / to_size; ++i) {
    store_real(dtype, &result.bytes[i * to_size],
               load_number(array.dtype, &array.bytes[i * from_size]).as_real(type_of(array.dtype)));
  }
  return result;
}

std::size_t count_inexact(const Array& array, DType dtype) {
  std::size_t count = 0;
  std::array<std::byte, sizeof(double)> stored{};
  for (std::size_t at = 0; at < array.bytes.size(); at += size_of(array.dtype)) {
    const double value = load_number(array.dtype, &array.bytes[at]).as_real(type_of(array.dtype));
    store_real(dtype, stored.data(), value);
    count += !std::isnan(value) && load_real(dtype, stored.data()) != value ? 1 : 0;
  }
  return count;
}

}  // namespace rowjit::cli
