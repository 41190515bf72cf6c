// Programs whose code would be too large if it were written as that of others is.
#include "kernels/trial.hpp"
#include "ops/check.hpp"

namespace rowjit::test {

TEST_CASE("the stages of a split share their functions", "[sanitize]") {
  const auto backend = make_backend();
  const Op mixed = Op::parse(R"(
      input x
      a = softmax(x * 0.5) + x - mean(x)
      b = a + cumsum(a) / width - take(a, 3)
      c = b + exp((b - max(b)) / (1 + abs(min(a)))) / sum(exp((b - max(b)) / (1 + abs(min(a)))))
      d = c - take(x, argmax(x)) * mean(c) + max(c, group=48)
      e = d * rsqrt(mean(d * d) + 1)
      output y = sum(e * x) - max(e))");
  std::vector<Trial> trials;
  for (const Op& op :
       {mixed, chain_of("v - 0.1 * max(v * x)", 7), chain_of("softmax(v) + x * mean(v)", 6),
        chain_of("v + cumsum(v * x) / width", 7).backward(),
        chain_of("v + 0.5 * mean(v * v * x)", 4).backward()}) {
    const Trial trial{.call = planned(op, DType::f32, {2, 1100}), .scale = 1};
    const auto is_split = [&](const Schedule& schedule) {
      return schedule.strategy == Strategy::split &&
             (backend->is_fast() || schedule.access != Access::direct);
    };
    append(trials, only(in_every_style(trial, *backend), is_split));
    const Module module = kernel_of(trials.back(), *backend).module;
    INFO(op.text());
    CHECK(std::ranges::count(module.launches, false, &Launch::has_function) >= 8);
    trials.push_back(trial);
    trials.back().is_general = true;
  }
  check_trials(trials, *backend);
}

TEST_CASE("very many phases call their exchanges", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const Op& op : {chain_of("v - 0.1 * max(v * x) + 0.1 * mean(v)", 18),
                       chain_of("v + cumsum(v * x) / width", 18)}) {
    for (const std::int64_t width : {30, 1100}) {
      trials.push_back({.call = planned(op, DType::f32, {2, width}), .scale = 0.1});
      check_contains(kernel_of(trials.back(), *backend).generated, {"#define ROWJIT_COMPACT"});
    }
    trials.emplace_back(trials.back()).is_general = true;
  }
  check_trials(trials, *backend);
}

TEST_CASE("many costly functions are called, and a thread may take less than a pack") {
  const auto backend = make_backend();
  const Op op = chain_of("0.3 * sin(v) + 0.1 * erf(x) + 0.1 * pow(1.5, cos(v))", 20);
  std::vector<Trial> trials;
  for (const Op& each : {op, op.backward()}) {
    Trial trial{.call = planned(each, DType::f32, {3, 300}), .scale = 1};
    check_contains(kernel_of(trial, *backend).generated, {"called<Real, pow>("});
    trials.push_back(trial);
    trial.schedule =
        std::ranges::min(schedules_of(trial, *backend), {}, &Schedule::elements_per_thread);
    CHECK(trial.schedule->elements_per_thread() == 1);
    trials.push_back(trial);
  }
  check_trials(trials, *backend);
}

TEST_CASE("sines are right on both sides of the angle where they are called") {
  const auto backend = make_backend();
  check_trials(
      {{.call = planned(Op::parse("input x\noutput y = sin(x)\noutput z = cos(x)"), DType::f32,
                        {2, 64}),
        .values = [](auto row,
                     auto column) { return (105583.0 + double(column)) * (row == 0 ? 1 : -9); }}},
      *backend);
}

TEST_CASE("what many conditions have dropped has no gradient") {
  const auto backend = make_backend();
  const Op op = chain_of("where(sum(x) > -1e9, where(v > 0.1, sqrt(v), 0), 0)", 7);
  check_trials({{.call = planned(op.backward(), DType::f32, {2, 4}),
                 .values = [](auto /*row*/, auto column) { return column == 0 ? 1 : -1; },
                 .given = {{"dy", [](auto /*row*/, auto /*column*/) { return 128; }}},
                 .inspect = equals({1, 0, 0, 0}, 0, true)}},
               *backend);
}

}  // namespace rowjit::test
