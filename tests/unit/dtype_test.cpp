#include "support/dtype.hpp"

#include <cmath>

#include "common/test.hpp"

namespace rowjit::test {
namespace {

std::uint16_t bits_of(DType dtype, double value) {
  std::uint16_t bits = 0;
  store_real(dtype, &bits, value);
  return bits;
}

}  // namespace

TEST_CASE("dtypes have their usual names") {
  CHECK(parse_dtype("Half") == DType::f16);
  CHECK(parse_dtype("BFLOAT16") == DType::bf16);
  CHECK(parse_dtype("fp32") == DType::f32);
  CHECK(parse_dtype("double") == DType::f64);
  check_bad_input([] { parse_dtype("bf17"); }, {"'bf17'", "did you mean 'bf16'"});
  check_bad_input([] { parse_dtype(""); }, {"''", "f16, bf16"});
}

TEST_CASE("16-bit values have their known bits") {
  CHECK(bits_of(DType::f16, 1) == 0x3c00);
  CHECK(bits_of(DType::f16, -65504) == 0xfbff);
  CHECK(bits_of(DType::f16, 65519.99) == 0x7bff);
  CHECK(bits_of(DType::f16, 65520) == 0x7c00);
  CHECK(bits_of(DType::f16, 0x1p-24) == 0x0001);
  CHECK(bits_of(DType::f16, -0.0) == 0x8000);
  CHECK(bits_of(DType::bf16, 3.140625) == 0x4049);
  CHECK(bits_of(DType::bf16, 1e300) == 0x7f80);
  CHECK(std::isnan(round_to(DType::bf16, std::nan(""))));
  CHECK(largest_finite(DType::f16) == 65504);
}

TEST_CASE("every 16-bit value rounds once, to nearest with ties to even") {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    int wrong = 0;
    for (std::uint16_t low = 0; low < bits_of(dtype, largest_finite(dtype)); ++low) {
      const std::uint16_t high = low + 1;
      const double tie = (load_real(dtype, &low) + load_real(dtype, &high)) / 2;
      const bool is_right = bits_of(dtype, load_real(dtype, &low)) == low &&
                            bits_of(dtype, std::nextafter(tie, 0)) == low &&
                            bits_of(dtype, std::nextafter(tie, 1e300)) == high &&
                            bits_of(dtype, tie) == (low % 2 == 0 ? low : high);
      wrong += is_right ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

}  // namespace rowjit::test
