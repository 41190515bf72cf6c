#include "reference/verify.hpp"

#include <cmath>
#include <limits>

#include "common/test.hpp"
#include "ops/check.hpp"

namespace rowjit::test {

TEST_CASE("the allowed error is the documented one") {
  const auto passes = [](double actual, double exact, DType dtype) {
    return share_of_allowed_error(actual, exact, dtype, {2e-5, 0}) <= 1;
  };
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  CHECK(passes(1 + 1.9e-5, 1, DType::f32));
  CHECK_FALSE(passes(1 + 2.1e-5, 1, DType::f32));
  CHECK(passes(1 + 0x1p-7, 1, DType::bf16));
  CHECK_FALSE(passes(1 + 0x1p-7, 1 - 1e-4, DType::bf16));
  CHECK(passes(0, 1e-39, DType::f32));
  CHECK_FALSE(passes(0, 1e-37, DType::f32));
  CHECK_FALSE(passes(0, 1e-6, DType::f16));
  CHECK(passes(kInfinite, 70000, DType::f16));
  CHECK_FALSE(passes(-kInfinite, kInfinite, DType::f32));
  CHECK_FALSE(passes(std::nan(""), 1, DType::f32));
  CHECK_FALSE(passes(1, std::nan(""), DType::f32));
}

TEST_CASE("a traced bound is near the rounding error, and is dropped where there is none") {
  const auto verdict_on = [](const std::string& formula, std::array<float, 2> x, float y) {
    Call call(Op::parse("input x\noutput y = " + formula));
    call.bind("x", {x.data(), DType::f32, {2}}).bind("y", {&y, DType::f32, {}});
    return verify_on_host(check(call), {});
  };
  CHECK(verdict_on("sum(x / 3)", {1, 2}, 1.0000001F).passed());
  CHECK_FALSE(verdict_on("sum(x / 3)", {1, 2}, 1.000001F).passed());
  CHECK(verdict_on("sum(x / 3)", {1e6, -1e6}, 0.01F).passed());
  CHECK_FALSE(verdict_on("prod(x)", {3, 5}, 15.00001F).passed());
  CHECK_FALSE(verdict_on("max(x)", {1, 2}, 2.000001F).passed());
  CHECK(verdict_on("log(sum(exp(x)))", {100, 0}, 0).unbounded == 1);
  for (const std::string extreme : {"max(x / 3)", "max(x / 3, group=2)"}) {
    const std::string formula = "sum(where(x / 3 == " + extreme + ", x, 0))";
    CHECK(verdict_on(formula, {1, 2}, 2).passed());
    CHECK_FALSE(verdict_on(formula, {1, 2}, 3).passed());
    CHECK(verdict_on(formula, {1, 1.0000001F}, 0).unbounded == 1);
  }
}

TEST_CASE("a wrong result is found and named") {
  std::array<float, 4> x{};
  std::array<float, 4> y{0.5F, 0.5F, 0.5F, 0.25F};
  Call call(Op::builtin("softmax"));
  call.bind("x", {x.data(), DType::f32, {2, 2}}).bind("y", {y.data(), DType::f32, {2, 2}});
  const Verdict verdict = verify_on_host(check(call), call.op().definition().accuracy);
  CHECK(verdict.values == 4);
  CHECK(verdict.first_failure == "'y' is 0.25 in row 1, column 1, but the reference gives 0.5");
}

}  // namespace rowjit::test
