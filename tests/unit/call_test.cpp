#include <cmath>
#include <limits>

#include "common/test.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

std::vector<double> interpreted(std::string_view op, std::vector<double> x) {
  Call call(Op::builtin(op));
  call.bind("x", {x.data(), DType::f64, {std::ssize(x)}});
  const Dims shape = call.outputs().at(0).shape;
  std::vector<double> y(shape.empty() ? 1 : x.size());
  interpret(call.bind("y", {y.data(), DType::f64, shape}));
  return y;
}

bool is_near(double value, double wanted) { return std::abs(value - wanted) < 1e-15; }

}  // namespace

TEST_CASE("the interpreter gives known values") {
  const std::vector<double> y = interpreted("softmax", {1, 2, 3});
  CHECK(is_near(y[0], 0.09003057317038046));
  CHECK(is_near(y[2], 0.6652409557748219));
  CHECK(is_near(interpreted("log_softmax", {1e8, 1e8})[1], -0.6931471805599453));
  CHECK(is_near(interpreted("logsumexp", {1, 2, 3})[0], 3.40760596444438));
  CHECK(interpreted("softmax", {1e-10, 1e10, 0, -1e10, 1e-5}) ==
        std::vector<double>{0, 1, 0, 0, 0});
  CHECK(interpreted("logsumexp", {-kInf, -kInf})[0] == -kInf);
  CHECK(interpreted("logsumexp", {kInf, 0})[0] == kInf);
  CHECK(interpreted("logsumexp", {})[0] == -kInf);
  CHECK(std::isnan(interpreted("logsumexp", {kInf, std::nan("")})[0]));
  CHECK(std::isnan(interpreted("softmax", {-kInf, -kInf})[0]));
}

TEST_CASE("output shapes follow from the inputs") {
  const auto shape_of = [](const Call& call) { return call.outputs().at(0).shape; };
  CHECK(shape_of(planned("softmax", DType::f16, {2, 3, 4}).along(2)) == Dims{2, 3, 4});
  CHECK(shape_of(planned("logsumexp", DType::f16, {2, 3, 4})) == Dims{2, 3});
  CHECK(shape_of(planned("logsumexp", DType::f16, {2, 3, 4}).set("keepdim", 1)) == Dims{2, 3, 1});
  CHECK(shape_of(planned("logsumexp", DType::f16, {}).along(0)).empty());
}

TEST_CASE("a wrong call is refused with its cause") {
  std::array<float, 16> memory{};
  const auto at = [&](int offset, const Dims& shape = {2, 3}) {
    return Tensor{&memory[offset], DType::f32, shape};
  };
  const auto softmax = [&] { return Call(Op::builtin("softmax")).bind("x", at(0)); };
  CHECK_NOTHROW(check(softmax().bind("y", at(0))));
  CHECK_NOTHROW(check(softmax().bind("y", at(6))));

  check_bad_input([&] { check(softmax()); }, {"needs the output 'y'"});
  check_bad_input([&] { softmax().bind("out", at(6)); }, {"no operand 'out'", "x, y"});
  check_bad_input([&] { softmax().set("eps", 1); }, {"no setting 'eps'"});
  check_bad_input([&] { check(softmax().bind("y", at(5))); }, {"'y' overlaps 'x'"});
  check_bad_input([&] { check(softmax().bind("y", at(6, {3, 2}))); }, {"[3, 2]", "[2, 3]"});
  check_bad_input([&] { check(softmax().bind("y", {nullptr, DType::f32, {2, 3}})); }, {"null"});
  check_bad_input(
      [&] {
        check(softmax().bind("y", {&memory[6], DType::f16, {2, 3}}));
      },
      {"is f16", "must be f32"});
  check_bad_input(
      [&] {
        check(softmax().bind("y", {reinterpret_cast<char*>(&memory[6]) + 2, DType::f32, {2, 3}}));
      },
      {"multiple of 4"});
  check_bad_input([&] { check_shapes(softmax().along(2)); }, {"axis 2", "rank 2", "[-2, 1]"});
  check_bad_input([] { check_shapes(planned("softmax", DType::f32, {}).along(1)); }, {"[-1, 0]"});
  check_bad_input([] { check_shapes(planned("softmax", DType::f32, {2, -3})); }, {"negative"});
  check_bad_input(
      [] {
        check_shapes(planned("softmax", DType::f32, {1LL << 40, 0, 1LL << 40}));
      },
      {"too large"});
  check_bad_input([] { Dims{1, 1, 1, 1, 1, 1, 1, 1, 1}; }, {"at most 8"});
  check_bad_input([] { planned("logsumexp", DType::f32, {2}).set("keepdim", 2); },
                  {"true or false"});
}

}  // namespace rowjit::test
