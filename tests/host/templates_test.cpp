// The templates as plain C++, which also puts them before the compiler's warnings and the linter.
#include "common/philox_vectors.hpp"
#include "common/test.hpp"
#include "host/twin_intrinsics.hpp"
// The twin must come first.
#include "bench/baselines.cuh"
#include "bins.cuh"
#include "box.cuh"
#include "chain.cuh"
#include "cluster.cuh"
#include "cluster_columns.cuh"
#include "column_inputs.cuh"
#include "columns.cuh"
#include "copy.cuh"
#include "cutoff.cuh"
#include "direct.cuh"
#include "early_sums.cuh"
#include "first_place.cuh"
#include "flat.cuh"
#include "groups.cuh"
#include "interleaved.cuh"
#include "long_sample.cuh"
#include "long_top_k.cuh"
#include "random.cuh"
#include "relay.cuh"
#include "row_sums.cuh"
#include "scalar.cuh"
#include "shifted.cuh"
#include "short_rows.cuh"
#include "spaced.cuh"
#include "split.cuh"
#include "staged.cuh"
#include "steps.cuh"
#include "stored_rows.cuh"
#include "stream.cuh"
#include "strides.cuh"
#include "tables.cuh"
#include "totals.cuh"

namespace rowjit::device {

TEST_CASE("a prepared divisor survives the ends of the range") {
  CHECK(0x1p-148F / Divisor(0x1p-149F) == 2);
  CHECK(0x1p127F / Divisor(0x1p127F) == 1);
  CHECK(1.0F / Divisor(0.0F) == infinity<float>());
  CHECK(1.0F / Divisor(infinity<float>()) == 0);
}

TEST_CASE("a double is rounded to 16 bits once") {
  CHECK(narrow<bf16>(1 + 0x1p-8 + 0x1p-40) == 0x3f81);
  CHECK(narrow<bf16>(-1 - 0x3p-8 + 0x1p-40) == 0xbf81);
  CHECK(narrow<f16>(1e300) == 0x7c00);
}

TEST_CASE("the kernels' Philox gives the known answers") {
  for (const auto& [counter, key, words] : test::kPhiloxVectors)
    CHECK(bit_cast<decltype(test::PhiloxVector::words)>(philox(bit_cast<Pack>(counter), key)) ==
          words);
}

TEST_CASE("the fitted normal quantile holds out to the last word") {
  for (float p = 0x1p-33F; p < 0.49F; p *= 1.01F)
    REQUIRE(std::abs(lower_quantile(p) / lower_quantile(double{p}) - 1) < 12 * 0x1p-24);
}

TEST_CASE("the fitted error function is within four roundings, and ends at 1") {
  for (float x = 1e-30F; x<1e30F; x *= x> 1e-3F && x < 6 ? 1.00001F : 1.1F) {
    if (std::abs(quick_erf(-x) / std::erf(-double{x}) - 1) > 4 * 0x1p-24) FAIL(x);
  }
  CHECK(quick_erf(4.0F) == 1);
  CHECK(quick_erf(-infinity<float>()) == -1);
  CHECK(std::signbit(quick_erf(-0.0F)));
  CHECK(is_nan(quick_erf(not_a_number<float>())));
}

TEST_CASE("the quick quotient is the true one at the ends of the range") {
  const std::array values{0.0F, 0x1p-149F, 0x3p-130F,  0x1p-126F,
                          3.0F, 41.0F,     0x1.8p127F, infinity<float>()};
  for (const float a : values) {
    for (const float b : values) {
      const float quotient = quick_divide(-a, b);
      CHECK((is_nan(a / b) ? is_nan(quotient) : bit_cast<u32>(quotient) == bit_cast<u32>(-a / b)));
    }
  }
}

TEST_CASE("the copy kernel copies every pack and no more") {
  std::vector<Pack> from(300);
  std::vector<Pack> to(300);
  for (u32 i = 0; i < from.size(); ++i) from[i].words[3] = i;
  Pack* source = from.data();
  Pack* target = to.data();
  i64 packs = 299;
  std::array<void*, 3> arguments{&source, &target, &packs};
  twin::run({.entry = [](twin::Hardware* hardware,
                         void** values) { twin::call(rowjit_copy, hardware, values); },
             .arguments = arguments.data(),
             .blocks = 2,
             .threads = kCopyThreads,
             .regions = {{reinterpret_cast<std::byte*>(source), 300 * sizeof(Pack), false},
                         {reinterpret_cast<std::byte*>(target), 300 * sizeof(Pack), true}}});
  for (u32 i = 0; i < to.size(); ++i) CHECK(to[i].words[3] == (i < 299 ? i : 0));
}

}  // namespace rowjit::device
