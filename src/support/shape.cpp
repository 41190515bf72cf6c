#include "support/shape.hpp"

#include <utility>

#include "support/error.hpp"

namespace rowjit {
namespace {

constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

}  // namespace

Dims::Dims(std::span<const std::int64_t> values) {
  for (const std::int64_t value : values) push_back(value);
}

void Dims::push_back(std::int64_t value) {
  if (size_ == kMaxRank) fail_input("a tensor may have at most {} dimensions", kMaxRank);
  values_[size_++] = value;
}

std::int64_t element_count(const Dims& shape) {
  // Zeros stay out of the product, so that no product of some of the dimensions overflows either.
  std::int64_t product = 1;
  bool is_empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail_input("the shape {} has a negative dimension", to_string(shape));
    if (size == 0) {
      is_empty = true;
    } else if (__builtin_mul_overflow(product, size, &product) || product > kMaxElements) {
      fail_input("the shape {} is too large; the limit is 2^56 elements", to_string(shape));
    }
  }
  return is_empty ? 0 : product;
}

std::size_t byte_count(DType dtype, const Dims& shape) {
  return static_cast<std::size_t>(element_count(shape)) * size_of(dtype);
}

Dims strides_of(const Tensor& tensor) {
  if (!tensor.strides.empty()) return tensor.strides;
  Dims strides = tensor.shape;
  std::int64_t stride = 1;
  for (std::size_t axis = strides.size(); axis-- > 0;)
    stride *= std::exchange(strides[axis], stride);
  return strides;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const std::int64_t value : dims)
    text += fmt::format("{}{}", text.empty() ? "" : ", ", value);
  return "[" + text + "]";
}

}  // namespace rowjit
