// Facts about the storage types, and exact conversion between them and double.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "rowjit/tensor.hpp"

namespace rowjit {

struct DTypeFacts {
  DType dtype;
  std::string_view name;
  std::array<std::string_view, 4> aliases;
  int fraction_bits;
};

inline constexpr std::array<DTypeFacts, 8> kDTypes{{
    {DType::f16, "f16", {"float16", "fp16", "half"}, 10},
    {DType::bf16, "bf16", {"bfloat16"}, 7},
    {DType::f32, "f32", {"float32", "fp32", "float", "single"}, 23},
    {DType::f64, "f64", {"float64", "fp64", "double"}, 52},
    {DType::i32, "i32", {"int32"}, 0},
    {DType::i64, "i64", {"int64", "long"}, 0},
    {DType::boolean, "bool", {"boolean"}, 0},
    {DType::u32, "u32", {"uint32"}, 0},
}};

inline constexpr std::array kFloatDTypes{DType::f16, DType::bf16, DType::f32, DType::f64};

inline bool is_float(DType dtype) { return dtype <= DType::f64; }

inline DType compute_type_of(DType storage) {
  return storage == DType::f64 ? DType::f64 : DType::f32;
}

// The narrowest floating-point dtype that holds every value of both.
inline DType wider_of(DType a, DType b) {
  if (a != b && size_of(a) == size_of(b)) return DType::f32;
  return size_of(a) < size_of(b) ? b : a;
}

// For the dtypes that are not floating-point. A bool is 0 or 1, and 32 bits wrap around.
std::int64_t load_integer(DType dtype, const void* address);
void store_integer(DType dtype, void* address, std::int64_t value);

double load_real(DType dtype, const void* address);

// Rounds once, to nearest with ties to even.
void store_real(DType dtype, void* address, double value);
double round_to(DType dtype, double value);

// The largest value of the dtype that is less than `value`, which must be within its range.
double value_below(DType dtype, double value);

double smallest_normal(DType dtype);
double largest_finite(DType dtype);

// The distance between neighbouring values of the dtype around `value`.
double unit_in_last_place(DType dtype, double value);

}  // namespace rowjit
