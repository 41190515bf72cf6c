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

TEST_CASE("8-bit values have their known bits, and saturate") {
  CHECK(parse_dtype("float8_e4m3fn") == DType::f8e4m3);
  CHECK(bits_of(DType::f8e4m3, 1) == 0x38);
  CHECK(bits_of(DType::f8e4m3, -448) == 0xfe);
  CHECK(bits_of(DType::f8e4m3, HUGE_VAL) == 0x7e);
  CHECK(bits_of(DType::f8e4m3, 0x1p-9) == 0x01);
  CHECK(bits_of(DType::f8e4m3, -std::nan("")) == 0x7f);
  CHECK(bits_of(DType::f8e5m2, 1) == 0x3c);
  CHECK(bits_of(DType::f8e5m2, -HUGE_VAL) == 0xfb);
  CHECK(largest_finite(DType::f8e5m2) == 57344);
  CHECK(bits_of(DType::e8m0, -1) == 127);
  CHECK(bits_of(DType::e8m0, 3) == 129);
  CHECK(bits_of(DType::e8m0, HUGE_VAL) == 254);
  CHECK(bits_of(DType::e8m0, std::nan("")) == 255);
  CHECK(round_to(DType::e8m0, 0) == 0x1p-127);
  CHECK(round_to(DType::e8m0, 0x1.7p-127) == 0x1p-127);
  CHECK(round_to(DType::e8m0, 0x1.8p-127) == 0x1p-126);
  CHECK(round_to(DType::i8, -200) == -128);
  CHECK(round_to(DType::i8, 2.5) == 2);
  CHECK(round_to(DType::u8, 255.5) == 255);
  CHECK(round_to(DType::u8, std::nan("")) == 0);
}

TEST_CASE("every narrow value rounds once, to nearest with ties to even") {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f8e4m3, DType::f8e5m2}) {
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
