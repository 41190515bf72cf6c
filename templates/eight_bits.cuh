// The bits of the 8-bit floating-point types. Rounding is to nearest with ties to even, and
// saturates.
#ifndef ROWJIT_EIGHT_BITS_CUH
#define ROWJIT_EIGHT_BITS_CUH

#include "intrinsics.cuh"

namespace rowjit::device {

constexpr u32 kInfinityBits = 0x7f800000U;

#ifndef ROWJIT_CONVERTS_FLOAT8

template <int FractionBits, u32 Largest>
ROWJIT_DEVICE u32 float_to_float8(float value) {
  constexpr int kDropped = 23 - FractionBits;
  constexpr u32 kBias = (1U << (6 - FractionBits)) - 1;
  constexpr u32 kSmallestNormal = (128 - kBias) << 23;
  const u32 size = bit_cast<u32>(value) & 0x7fffffffU;
  if (size > kInfinityBits) return 0x7fU;
  // The last bit of this float is worth the smallest subnormal, so adding it does the rounding.
  constexpr u32 kAligner = kSmallestNormal + (kDropped << 23);
  const u32 subnormal = bit_cast<u32>(bit_cast<float>(size) + bit_cast<float>(kAligner)) - kAligner;
  const u32 half = (1U << (kDropped - 1)) - 1 + (size >> kDropped & 1U);
  const u32 normal = (size + half - ((127 - kBias) << 23)) >> kDropped;
  const u32 bits = size < kSmallestNormal ? subnormal : normal;
  return (bits < Largest ? bits : Largest) | (bit_cast<u32>(value) >> 24 & 0x80U);
}

ROWJIT_DEVICE u32 floats_to_e4m3(float low, float high) {
  return float_to_float8<3, 0x7e>(low) | float_to_float8<3, 0x7e>(high) << 8;
}

ROWJIT_DEVICE u32 floats_to_e5m2(float low, float high) {
  return float_to_float8<2, 0x7b>(low) | float_to_float8<2, 0x7b>(high) << 8;
}

// Element `at` of a pair.
ROWJIT_DEVICE float e4m3_to_float(u16 pair, int at) {
  const u32 bits = pair >> 8 * at;
  const u32 half = (bits & 0x7fU) == 0x7fU ? 0x7fffU : (bits & 0x7fU) << 7 | (bits & 0x80U) << 8;
  return f16_to_float(static_cast<u16>(half)) * 256;
}

#endif

// As in PyTorch: the sign is dropped, and a tie goes up. The lowest tie is a subnormal float.
ROWJIT_DEVICE u32 float_to_e8m0(float value) {
  const u32 size = bit_cast<u32>(value) & 0x7fffffffU;
  const u32 bits = size < 0x600000U ? 0 : (size + 0x400000U) >> 23;
  return size > kInfinityBits ? 0xffU : (bits < 0xfeU ? bits : 0xfeU);
}

ROWJIT_DEVICE float e8m0_to_float(u32 bits) {
  // That bit makes the lowest exponent 2^-127, and the highest NaN.
  return bit_cast<float>(bits << 23 | (bits == 0 || bits == 0xffU ? 0x400000U : 0));
}

}  // namespace rowjit::device

#endif
