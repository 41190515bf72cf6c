#include <cmath>
#include <limits>

#include "common/test.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

std::vector<double> interpreted(std::string_view op, std::vector<double> x) {
  Call call(Op::builtin(op));
  call.bind("x", {x.data(), DType::f64, {std::ssize(x)}});
  const Dims shape = call.outputs().at(0).shape;
  std::vector<double> y(shape.empty() ? 1 : x.size());
  interpret(call.bind("y", {y.data(), DType::f64, shape}));
  return y;
}

bool is_close(double value, double wanted) { return std::abs(value - wanted) < 1e-15; }

}  // namespace

TEST_CASE("the interpreter gives known values") {
  const std::vector<double> y = interpreted("softmax", {1, 2, 3});
  CHECK(is_close(y[0], 0.09003057317038046));
  CHECK(is_close(y[2], 0.6652409557748219));
  CHECK(is_close(interpreted("log_softmax", {1e8, 1e8})[1], -0.6931471805599453));
  CHECK(is_close(interpreted("logsumexp", {1, 2, 3})[0], 3.40760596444438));
  CHECK(interpreted("softmax", {1e-10, 1e10, 0, -1e10, 1e-5}) ==
        std::vector<double>{0, 1, 0, 0, 0});
  CHECK(interpreted("logsumexp", {-kEndless, -kEndless})[0] == -kEndless);
  CHECK(interpreted("logsumexp", {kEndless, 0})[0] == kEndless);
  CHECK(interpreted("logsumexp", {})[0] == -kEndless);
  CHECK(std::isnan(interpreted("logsumexp", {kEndless, std::nan("")})[0]));
  CHECK(std::isnan(interpreted("softmax", {-kEndless, -kEndless})[0]));
}

TEST_CASE("output shapes follow from the inputs") {
  const auto shape_of = [](const Call& call) { return call.outputs().at(0).shape; };
  CHECK(shape_of(planned("softmax", DType::f16, {2, 3, 4}).along(2)) == Dims{2, 3, 4});
  CHECK(shape_of(planned("logsumexp", DType::f16, {2, 3, 4})) == Dims{2, 3});
  CHECK(shape_of(planned("logsumexp", DType::f16, {2, 3, 4}).set("keepdim", 1)) == Dims{2, 3, 1});
  CHECK(shape_of(planned("logsumexp", DType::f16, {}).along(0)).empty());
}

TEST_CASE("inputs broadcast, and only the outputs that are bound are computed") {
  const Op op = Op::parse(
      "input x\ninput w\ninput t: i64 per row\noutput y = x * w\noutput p = take(x * w, t)");
  std::array x{1.0, 2.0, 3.0};
  std::array w{10.0, 100.0};
  std::array t{2, 0};
  std::array<double, 2> p{};
  Call call(op);
  call.bind("x", {x.data(), DType::f64, {3}}).bind("w", {w.data(), DType::f64, {2, 1}});
  call.bind("t", {t.data(), DType::i32, {2}}).bind("p", {p.data(), DType::f64, {2}});
  CHECK(call.outputs().at(0).shape == Dims{2, 3});
  CHECK(check(call).program().outputs.size() == 1);
  interpret(call);
  CHECK(p == std::array{30.0, 100.0});
  check_bad_input(
      [&] {
        check(Call(call).bind("w", {w.data(), DType::f64, {2}}));
      },
      {"[2] of 'w'", "[3]"});
  check_bad_input(
      [&] {
        check(Call(call).bind("t", {t.data(), DType::i32, {2, 1}}));
      },
      {"one value a row"});
  check_bad_input(
      [&] {
        check(Call(call).bind("t", {t.data(), DType::f32, {2}}));
      },
      {"i32 or i64"});
}

TEST_CASE("a range has the ceiling of the quotient for its length") {
  const auto length = [](DType dtype, Scalar start, Scalar end, Scalar step) {
    return planned("arange", dtype, {})
        .set("start", start)
        .set("end", end)
        .set("step", step)
        .outputs()
        .at(0)
        .shape[0];
  };
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  CHECK(length(DType::f32, 0.1, 0.5, 0.05) == 8);
  CHECK(length(DType::f32, 0.6, 0.9, 0.1) == 4);
  CHECK(length(DType::bf16, 241.0, 273.0, 1.0) == 32);
  CHECK(length(DType::f64, 3.0, 3.0, -1.0) == 0);
  CHECK(length(DType::i64, -kMost - 1, kMost, kMost) == 3);
  check_bad_input([&] { length(DType::f32, 0.0, 1.0, 0.0); }, {"step of 0"});
  check_bad_input([&] { length(DType::f32, 0.0, 1.0, -1.0); }, {"never gets from 0 to 1"});
  check_bad_input([&] { length(DType::f32, 0.0, kEndless, 1.0); }, {"finite"});
  check_bad_input([&] { length(DType::i64, 0.5, 9.0, 1.0); }, {"must be an integer"});
  check_bad_input([&] { length(DType::i32, 0.0, 3e9, 1e6); }, {"do not fit i32"});
  check_bad_input([&] { check_shapes(planned("arange", DType::f32, {})); },
                  {"needs the setting 'end'"});
}

TEST_CASE("overlap is decided element by element") {
  std::array<float, 64> memory{};
  const auto run = [&](int x, const Dims& x_strides, int y, const Dims& y_strides) {
    check(Call(Op::builtin("softmax"))
              .bind("x", {&memory[x], DType::f32, {4, 4}, x_strides})
              .bind("y", {&memory[y], DType::f32, {4, 4}, y_strides}));
  };
  CHECK_NOTHROW(run(0, {8, 1}, 4, {8, 1}));
  CHECK_NOTHROW(run(0, {8, 2}, 1, {8, 2}));
  CHECK_NOTHROW(run(0, {}, 0, {4, 1}));
  CHECK_NOTHROW(run(0, {0, 0}, 1, {4, 5}));
  CHECK_NOTHROW(run(15, {-4, -1}, 16, {}));
  check_bad_input([&] { run(0, {8, 1}, 3, {8, 1}); }, {"'y' overlaps 'x'"});
  check_bad_input([&] { run(0, {4, 1}, 0, {1, 4}); }, {"'y' overlaps 'x'"});
  check_bad_input([&] { run(0, {}, 16, {3, 1}); }, {"overlaps itself"});
  check_bad_input([&] { run(0, {}, 16, {0, 1}); }, {"overlaps itself"});
  check_bad_input([&] { run(0, {1}, 16, {}); }, {"the strides [1]"});
  check_bad_input([&] { run(0, {1LL << 62, 1}, 16, {}); }, {"span more than"});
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
        check(Call(Op::builtin("dropout"))
                  .bind("x", {memory.data(), DType::f32, {2, 3}})
                  .bind("y", {&memory[6], DType::f16, {2, 3}}));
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
