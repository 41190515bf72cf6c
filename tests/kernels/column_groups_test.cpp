// Reductions over groups of columns, and operands with a value for each group.
#include <fmt/core.h>

#include <cmath>

#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

// Groups before and after a reduction of the whole row.
Op around_row_sum(int group) {
  return Op::parse(fmt::format(R"(
      input x
      input s per group={0}
      v = x * s / max(abs(x), group={0})
      output y = v * mean(x * x) - sum(v * v + mean(v), group={0})
      output low = min(v, group={0}) + s)",
                               group));
}

Op within_groups(int group) {
  return Op::parse(fmt::format(R"(
      input x
      output y = x - mean(x, group={0})
      output best = argmax(x, group={0}))",
                               group));
}

}  // namespace

TEST_CASE("groups that stay within a warp, in every style", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials =
      in_every_style({.call = planned(around_row_sum(128), DType::bf16, {3, 1096})}, *backend);
  append(trials,
         in_every_style({.call = planned(within_groups(32), DType::f32, {5, 1100})}, *backend));
  append(trials,
         in_every_style({.call = planned(within_groups(24), DType::f16, {7, 61})}, *backend));
  check_trials(trials, *backend);
}

TEST_CASE("groups that go through the workspace, in every style", "[sanitize]") {
  const auto backend = make_backend();
  const std::vector<Trial> trials =
      in_every_style({.call = planned(around_row_sum(101), DType::bf16, {3, 1096})}, *backend);
  for (const Trial& trial : trials) CHECK(trial.schedule->strategy == Strategy::split);
  check_trials(trials, *backend);
}

TEST_CASE("groups of any size in rows of any width") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  const std::vector<int> groups =
      backend->is_fast() ? std::vector{1, 2, 3, 7, 16, 48, 64, 100, 256, 512, 1009, 70000}
                         : std::vector{1, 3, 16, 512, 70000};
  for (const int group : groups) {
    for (const std::int64_t width : {0, 5, 1032, 4099})
      trials.push_back({.call = planned(within_groups(group), DType::bf16, {3, width})});
    if (backend->is_fast()) {
      trials.push_back({.call = planned(around_row_sum(group), DType::f32, {2, 200000})});
      trials.push_back({.call = planned(around_row_sum(group), DType::f64, {40, 1000})});
    }
  }
  trials.push_back({.call = planned(within_groups(70000), DType::f32, {1, 150001}),
                    .values = [](auto /*row*/, auto column) { return 1.1 + 1e-6 * column; }});
  check_trials(trials, *backend);
}

TEST_CASE("a last group may be short") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput y = mean(x, group=4)");
  check_trials({{.call = planned(op, DType::f32, {1, 6}),
                 .values = [](auto /*row*/, auto column) { return column; },
                 .inspect =
                     [](const auto& y) {
                       CHECK(y == std::vector{1.5, 4.5});
                     }}},
               *backend);
}

TEST_CASE("values for each group lie where their strides say") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const Dims& strides : {Dims{1, 8}, Dims{-7, -1}, Dims{30, 3}}) {
    Call call = planned(around_row_sum(64), DType::bf16, {5, 328});
    call.bind("s", {nullptr, DType::f32, {5, 6}, strides});
    trials.push_back({.call = call.bind("low", {nullptr, DType::f32, {5, 6}, strides})});
  }
  for (const Dims& shape : {Dims{}, Dims{1, 6}, Dims{5, 1}}) {
    Call call = planned(around_row_sum(64), DType::bf16, {5, 328});
    trials.push_back({.call = call.bind("s", {nullptr, DType::f32, shape})});
  }
  check_trials(trials, *backend);
}

TEST_CASE("groups along other axes, and along several") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  const auto add = [&](const Trial& trial) {
    append(trials, backend->is_fast() ? in_every_style(trial, *backend) : std::vector{trial});
  };
  for (const int group : {8, 37}) {
    for (const std::int64_t inner : {3, 32, 49})
      add({.call = planned(around_row_sum(group), DType::bf16, {2, 70, inner}, 1)});
    for (const std::vector<int>& axes : {std::vector{0, 2}, {1, 2}, {1, 3}}) {
      add({.call = CallPattern{Call(around_row_sum(group)).along_axes(axes), DType::f32}.at(
               {3, 9, 10, 4})});
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("groups of two sizes, and beside scans, searches, draws and sums across rows") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const std::string text :
       {"output y = max(x, group=16) / max(abs(x), group=128)",
        "output y = sum(x, group=3) * prod(1 + x / 8, group=4)",
        "output y = cumsum(x * max(x, group=8)) + max(cumsum(x), group=8)",
        "output y = cutoff(max(x, group=4), 1, 20)", "output y = take(softmax(x, group=32), 77)",
        "output y = max(x + uniform(), group=16)", "output y = sum_rows(variance(x, group=32))",
        "output y = sum(col % 3, group=16) + where(col < 40, max(x, group=16), 0)"}) {
    const Trial trial{.call = planned(Op::parse("input x\n" + text), DType::f32, {3, 520})};
    append(trials, backend->is_fast() ? in_every_style(trial, *backend) : std::vector{trial});
    trials.push_back(trial);
    trials.back().is_general = true;
  }
  check_trials(trials, *backend);
}

TEST_CASE("the gradients of groups") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const int group : {32, 101}) {
    const CallPattern pattern{.call = Call(around_row_sum(group).backward()),
                              .operands = {"x", "s", "dy", "dlow"}};
    trials.push_back({.call = pattern.at({3, 520})});
  }
  check_trials(trials, *backend);
}

TEST_CASE("a group that no thread has the registers for, in rows side by side") {
  const auto backend = make_backend();
  const Op op = Op::parse(
      "input x\ninput w per column\ninput g per group=128\noutput y = x * w * g - max(x)");
  check_trials({{.call = planned(op.backward(), DType::f64, {2, 300, 33}, 1)}}, *backend);
}

}  // namespace rowjit::test
