// Facts about the storage types, and exact conversion between them and double.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "rowjit/tensor.hpp"

namespace rowjit {

struct DTypeFacts {
  enum class Family : std::uint8_t { real, signed_integer, unsigned_integer, boolean };

  DType dtype;
  std::string_view name;       // Also that of its type in templates/elements.cuh.
  std::string_view long_name;  // As NumPy and PyTorch have it.
  std::array<std::string_view, 3> aliases;
  Family family;
  int exponent_bits;
  int fraction_bits;
  std::string_view npy_code;  // NumPy saves a type that is not its own as V: bytes of any kind.
  std::uint8_t dlpack_code;
  bool has_infinity = true;  // If not, the highest exponent holds numbers too, and a single NaN.
};

// Its size is public, and so stands in rowjit/tensor.hpp.
// clang-format off
inline constexpr std::array<DTypeFacts, 13> kDTypes{{
    {DType::f16,     "f16",  "float16",  {"fp16", "half"},            DTypeFacts::Family::real, 5, 10,  "f2", 2},
    {DType::bf16,    "bf16", "bfloat16", {},                          DTypeFacts::Family::real, 8, 7,   "V2", 4},
    {DType::f32,     "f32",  "float32",  {"fp32", "float", "single"}, DTypeFacts::Family::real, 8, 23,  "f4", 2},
    {DType::f64,     "f64",  "float64",  {"fp64", "double"},          DTypeFacts::Family::real, 11, 52, "f8", 2},
    {DType::i32,     "i32",  "int32",    {},          DTypeFacts::Family::signed_integer,   0, 0, "i4", 0},
    {DType::i64,     "i64",  "int64",    {"long"},    DTypeFacts::Family::signed_integer,   0, 0, "i8", 0},
    {DType::boolean, "bool", "bool",     {"boolean"}, DTypeFacts::Family::boolean,          0, 0, "b1", 6},
    {DType::u32,     "u32",  "uint32",   {},          DTypeFacts::Family::unsigned_integer, 0, 0, "u4", 1},
    {DType::f8e4m3,  "f8e4m3", "float8_e4m3fn",  {"e4m3", "fp8e4m3"}, DTypeFacts::Family::real, 4, 3, "V1", 10, false},
    {DType::f8e5m2,  "f8e5m2", "float8_e5m2",    {"e5m2", "fp8e5m2"}, DTypeFacts::Family::real, 5, 2, "f1", 12},
    {DType::e8m0,    "e8m0",   "float8_e8m0fnu", {"f8e8m0", "ue8m0"}, DTypeFacts::Family::real, 8, 0, "V1", 14, false},
    {DType::i8,      "i8",   "int8",     {},          DTypeFacts::Family::signed_integer,   0, 0, "i1", 0},
    {DType::u8,      "u8",   "uint8",    {},          DTypeFacts::Family::unsigned_integer, 0, 0, "u1", 1},
}};
// clang-format on

std::optional<DType> dtype_named(std::string_view name);

[[noreturn]] void fail_dtype(DType dtype);

// Its row of the table.
inline std::size_t index_of(DType dtype) {
  const auto number = static_cast<std::size_t>(dtype);
  if (number < kDTypes.size()) return number;
  fail_dtype(dtype);
}

inline const DTypeFacts& facts_of(DType dtype) { return kDTypes[index_of(dtype)]; }

inline bool is_float(DType dtype) { return facts_of(dtype).family == DTypeFacts::Family::real; }

// The 8-bit numbers. A real that is too large for one becomes its largest value.
inline bool saturates(DType dtype) {
  return size_of(dtype) == 1 && facts_of(dtype).family != DTypeFacts::Family::boolean;
}

// Whether a call can have it as its own dtype, and an operand of it a gradient.
inline bool is_wide_float(DType dtype) { return is_float(dtype) && !saturates(dtype); }

// Those that an op's `floats` take.
inline constexpr std::array kFloatDTypes{DType::f16, DType::bf16, DType::f32, DType::f64};

inline DType compute_type_of(DType storage) {
  return storage == DType::f64 ? DType::f64 : DType::f32;
}

// The narrowest floating-point dtype that holds every value of both.
inline DType wider_of(DType a, DType b) {
  if (a != b && size_of(a) == size_of(b)) return DType::f32;
  return size_of(a) < size_of(b) ? b : a;
}

// For the dtypes that are not floating-point. A bool is 0 or 1, and other types wrap around.
std::int64_t load_integer(DType dtype, const void* address);
void store_integer(DType dtype, void* address, std::int64_t value);

double load_real(DType dtype, const void* address);

// Rounds once, to nearest with ties to even.
void store_real(DType dtype, void* address, double value);

// The same, also to an 8-bit integer, for which NaN gives 0.
double round_to(DType dtype, double value);

// The largest value of the dtype that is less than `value`, which must be within its range.
double value_below(DType dtype, double value);

double smallest_normal(DType dtype);
double largest_finite(DType dtype);

// The distance between neighbouring values of the dtype around `value`.
double unit_in_last_place(DType dtype, double value);

}  // namespace rowjit
