// Facts about the storage types, and exact conversion between them and double.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "rowjit/tensor.hpp"

namespace rowjit {

struct DTypeFacts {
  DType dtype;
  std::string_view name;
  std::array<std::string_view, 4> aliases;
  std::size_t size;
  int fraction_bits;
};

inline constexpr std::array<DTypeFacts, 4> kDTypes{{
    {DType::f16, "f16", {"float16", "fp16", "half"}, 2, 10},
    {DType::bf16, "bf16", {"bfloat16"}, 2, 7},
    {DType::f32, "f32", {"float32", "fp32", "float", "single"}, 4, 23},
    {DType::f64, "f64", {"float64", "fp64", "double"}, 8, 52},
}};

inline constexpr std::array kFloatDTypes{DType::f16, DType::bf16, DType::f32, DType::f64};

inline DType compute_type_of(DType storage) {
  return storage == DType::f64 ? DType::f64 : DType::f32;
}

double load_real(DType dtype, const void* address);

// Rounds once, to nearest with ties to even.
void store_real(DType dtype, void* address, double value);
double round_to(DType dtype, double value);

double smallest_normal(DType dtype);
double largest_finite(DType dtype);

// The distance between neighbouring values of the dtype around `value`.
double unit_in_last_place(DType dtype, double value);

}  // namespace rowjit
