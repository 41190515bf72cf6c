// Views of the caller's memory. rowjit never owns or copies a tensor.
//
//   rowjit::Tensor logits{pointer, rowjit::DType::bf16, {4096, 50257}};
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace rowjit {

#pragma GCC visibility push(default)

// clang-format off
enum class DType : std::uint8_t {
  f16, bf16, f32, f64, i32, i64, boolean, u32,
  f8e4m3, f8e5m2, e8m0, i8, u8,
};
// clang-format on

std::string_view name_of(DType dtype);

constexpr std::size_t size_of(DType dtype) {
  constexpr std::array<std::uint8_t, 13> kSizes{2, 2, 4, 8, 4, 8, 1, 4, 1, 1, 1, 1, 1};
  return kSizes.at(static_cast<std::size_t>(dtype));
}

// Takes the usual spellings ("f16", "float16", "half") in any letter case.
DType parse_dtype(std::string_view name);

inline constexpr std::size_t kMaxRank = 8;

// One integer for each dimension, stored inline so that describing a tensor allocates nothing.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values)
      : Dims(std::span<const std::int64_t>(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values);

  void push_back(std::int64_t value);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + size_; }
  std::int64_t operator[](std::size_t index) const { return values_[index]; }
  std::int64_t& operator[](std::size_t index) { return values_[index]; }

  bool operator==(const Dims& other) const {
    std::size_t same = 0;
    while (same < size_ && values_[same] == other.values_[same]) ++same;
    return same == size_ && size_ == other.size_;
  }

 private:
  std::array<std::int64_t, kMaxRank> values_{};
  std::size_t size_ = 0;
};

struct Tensor {
  void* data = nullptr;
  DType dtype = DType::f32;
  Dims shape;
  Dims strides = {};  // In elements, and of any sign. Empty means dense and row-major.
};

#pragma GCC visibility pop

}  // namespace rowjit
