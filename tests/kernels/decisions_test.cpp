// What is harmless for a real result can be wrong for a decision.
#include <cmath>

#include "kernels/trial.hpp"

namespace rowjit::test {

TEST_CASE("a quotient that leads to a decision is the true quotient") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  // For 15 of these rows, such as 41, the product with the reciprocal is just under 1.
  for (const std::string one : {"integer(q)", "floor(q)", "-ceil(-q)", "round(1.5 * q) - 1",
                                "q >= 1", "-pow(-1, q)", "sum(integer(q)) / width"}) {
    const Op op = Op::parse("input x\nq = x / max(x)\noutput y = " + one);
    const Trial trial{.call = planned(op, DType::f32, {128, one == "integer(q)" ? 264 : 8}),
                      .accuracy = FixedBounds{},
                      .values = [](auto row, auto /*column*/) { return row + 1; },
                      .inspect = equals({1}, 0, true)};
    append(trials, trials.empty() ? in_every_style(trial, *backend) : std::vector{trial});
  }
  check_trials(trials, *backend);
}

TEST_CASE("a quotient of two elements is exact if a float can hold it") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput y = 3 * x / x");
  check_trials(
      {{.call = planned(op, DType::f32, {250, 264}),
        .accuracy = FixedBounds{},
        .values = [](auto row, auto column) { return std::ldexp(column + 1, int(row) - 140); },
        .inspect = equals({3}, 0, true)}},
      *backend);
}

TEST_CASE("only the logarithm of exponentials is a rough one, and it keeps its bound") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [value, is_rough] : {std::pair{"log(p)", true},
                                        {"log(p + 1e-9)", true},
                                        {"log(0.5 * (exp(x) + exp(-x)))", true},
                                        {"log(exp(x) * 1e-30)", true},
                                        {"log(1 + exp(x))", false},
                                        {"log(abs(x))", false},
                                        {"x * (log(p) > -3)", false}}) {
    const Op op =
        Op::parse(std::string("input x\np = normalize(exp(x - max(x)))\noutput y = ") + value);
    for (const double scale : {0.01, 3.0})
      trials.push_back({.call = planned(op, DType::f32, {50, 1096}), .scale = scale});
    const std::string source = kernel_of(trials.back(), *backend).source();
    CHECK((source.find("rough_log(", source.find("__global__")) != std::string::npos) == is_rough);
  }
  check_trials(trials, *backend);
}

TEST_CASE("equal logits have equal exponentials where a decision sees them, in any warp") {
  const auto backend = make_backend();
  const Op op =
      Op::parse("input x\ne = exp(x - max(x))\noutput y = sum(e == min(e)) + 0 * log(sum(e))");
  // Each warp has another maximum, and every second column has the least value.
  const Trial trial{
      .call = planned(op, DType::f32, {3, 1096}),
      .accuracy = FixedBounds{},
      .values = [](auto row,
                   auto column) { return column % 2 == 0 ? -1.3 : column / (170.0 + row); },
      .inspect = equals({548}, 0, true)};
  check_trials(in_every_style(trial, *backend), *backend);
}

}  // namespace rowjit::test
