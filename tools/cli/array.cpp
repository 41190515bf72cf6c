#include "cli/array.hpp"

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

}  // namespace rowjit::cli
