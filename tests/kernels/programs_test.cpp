// Programs of the public builder, beyond the built-in ops.
#include <cmath>
#include <limits>

#include "kernels/trial.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

Call call_of(const std::function<void(Builder&)>& body, DType dtype) {
  Builder builder;
  body(builder);
  return planned(builder.build("test"), dtype, {3, 1096});
}

void check_in_every_style(Trial trial) {
  const auto backend = make_backend();
  trial.scale = 1;
  check_trials(in_every_style(trial, *backend), *backend);
}

}  // namespace

TEST_CASE("two phases, a param, and outputs of both kinds") {
  const auto body = [](Builder& b) {
    const Value x = b.input("x");
    const Value deviation = x - mean(x);
    const Value spread = sqrt(mean(deviation * deviation) + b.param("eps", 1e-5));
    b.output("y", deviation / spread);
    b.output("spread", spread);
  };
  check_in_every_style({.call = call_of(body, DType::f32).set("eps", 0.25)});
}

TEST_CASE("more outputs than inputs, which swap places") {
  const auto body = [](Builder& b) {
    const Value p = b.input("p");
    const Value q = b.input("q");
    b.input("unused");
    b.output("a", q);
    b.output("b", p);
    b.output("c", maximum(p, q) - min(p) + max(abs(q)));
    b.output("d", -minimum(p, -1.5));
  };
  check_in_every_style({.call = call_of(body, DType::f16), .in_place = true});
}

TEST_CASE("columns, conditions and exact integers") {
  const auto body = [](Builder& b) {
    const Value x = b.input("x");
    constexpr std::int64_t kHuge = std::int64_t{1} << 60;
    b.output("last_positive", max(where(x > 0, b.col() + kHuge, 0)) - kHuge);
    b.output("count", sum(x <= 0.5) + min(b.width() - b.col()));
    b.output("share", mean(where(b.col() != 7, x, 1)));
  };
  check_in_every_style({.call = call_of(body, DType::f64)});
}

TEST_CASE("integers wrap around") {
  const Op op = Op::parse(
      "input x\nn = 9223372036854775807 - col\noutput y = n + 1 > n\noutput z = sum(n) * prod(n) - "
      "abs(-n - 1)");
  const auto backend = make_backend();
  check_trials({{.call = planned(op, DType::f32, {1, 3}),
                 .inspect =
                     [](const auto& y) {
                       CHECK(y == std::vector<double>{0, 1, 1});
                     }}},
               *backend);
}

TEST_CASE("operators on conditions and integers") {
  const Op op = Op::parse(R"(
      input x
      a = where(col == 0, -9223372036854775807 - 1, col * 37 - 900)
      b = row - 2
      output quotient = a // b
      output rest = a % b
      output left = a << row * 16 - 16
      output right = a >> row * 16 - 16
      output bits = ~a & b | col
      output truth = ~(x > 0) & (a > 0) | (b == 1))");
  const auto backend = make_backend();
  check_trials({{.call = planned(op, DType::f32, {6, 50})}}, *backend);
}

TEST_CASE("no reduction at all") {
  const auto body = [](Builder& b) { b.output("y", 2 * b.input("x") + b.col() / b.width()); };
  check_in_every_style({.call = call_of(body, DType::bf16)});
}

TEST_CASE("a scaled softmax of huge values subtracts the very value that it compared") {
  const auto body = [](Builder& b) {
    const Value z = b.input("x") * 0.3;
    b.output("y", normalize(exp(z - max(z))));
  };
  check_in_every_style({.call = call_of(body, DType::f32),
                        .accuracy = Op::builtin("softmax").definition().accuracy,
                        .values = [](auto row, auto column) { return 1.7e10 * (row + column); }});
}

TEST_CASE("a kept exponential is right beside an infinite maximum") {
  const auto body = [](Builder& b) {
    const Value x = b.input("x");
    b.output("y", exp(x - max(x)));
    b.output("total", sum(exp(x - max(x))));
  };
  check_in_every_style({.call = call_of(body, DType::f32), .values = [](auto row, auto column) {
                          return column == 3 && row == 1 ? std::numeric_limits<double>::infinity()
                                                         : std::sin(column);
                        }});
}

TEST_CASE("every function of a program file") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const std::string call : {"floor(x)",
                                 "ceil(x)",
                                 "round(x)",
                                 "exp2(x)",
                                 "expm1(x)",
                                 "log2(x)",
                                 "log1p(x)",
                                 "rsqrt(x)",
                                 "sin(x)",
                                 "cos(x)",
                                 "tanh(x)",
                                 "tanh(x / 8)",
                                 "erf(x)",
                                 "sigmoid(x)",
                                 "relu(x)",
                                 "pow(abs(x), x)",
                                 "isnan(log(x))",
                                 "prod(1 + x / 64)",
                                 "argmax(x)",
                                 "take(x, row * 300 - 300)",
                                 "silu(x * 30)",
                                 "softplus(x * 30)",
                                 "gelu(x)",
                                 "gelu_tanh(x)",
                                 "clamp(x, -1, 2)",
                                 "logsumexp(x)",
                                 "cast(silu(x) + sigmoid(x) * tanh(x) - exp(detach(x)), bf16)"}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      trials.push_back(
          {.call = planned(Op::parse("input x\noutput y = " + call), dtype, {6, 1096})});
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("the shipped programs") {
  const auto backend = make_backend();
  const auto directory = std::filesystem::path(ROWJIT_SOURCE_DIR) / "configs/programs";
  std::vector<Trial> trials;
  for (const std::string& file : entries_of(directory)) {
    const Op op = Op::load(directory / file);
    // A token has no error bound if computed logits tie at a cutoff, as those from bf16 often do.
    const DType dtype = op.definition().is_random ? DType::f32 : DType::bf16;
    for (const std::int64_t width : {5, 1025, 50257}) {
      trials.push_back(
          {.call = planned(op, dtype, {2, width}),
           .as_many_rows = true,
           .given = {{"counts", [](auto /*row*/, auto column) { return column % 3; }}}});
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("operands of mixed dtypes") {
  const Op op = Op::parse(R"(
      input x
      input w: f64
      input keep: bool
      input shift: i32 per row
      output y = where(keep, x * w, shift)
      output n: i32 = cumsum(keep) + shift
      output positive = x > 0)");
  check_in_every_style({.call = planned(op, DType::bf16, {3, 1096})});
  const Op packs =
      Op::parse("input x\ninput k: bool\noutput y: f32 = x * k\noutput p = x > mean(x)");
  check_in_every_style({.call = planned(packs, DType::f16, {3, 1096})});
}

TEST_CASE("division by a row's value that is tiny, huge or zero") {
  const auto body = [](Builder& b) {
    const Value x = b.input("x");
    b.output("y", x / max(x));
  };
  check_in_every_style({.call = call_of(body, DType::f32), .values = [](auto row, auto column) {
                          return std::array{1e-42, 3e38, 0.0}[row] * std::sin(column);
                        }});
}

}  // namespace rowjit::test
