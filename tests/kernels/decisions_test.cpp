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
