#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

Call sample_call(DType dtype, const Dims& shape, const std::vector<std::string>& operands = {},
                 int axis = -1) {
  return CallPattern{Call(Op::builtin("sample")).along(axis), dtype, {}, {}, operands}.at(shape);
}

}  // namespace

TEST_CASE("every legal schedule gives the same random bits", "[slow]") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput y: u32 = random_bits() + (max(x) > 99)");
  std::vector<Trial> trials;
  for (const auto& [shape, axis] :
       {std::pair{Dims{5, 1096}, 1}, {Dims{5, 1097}, 1}, {Dims{67, 7}, 1}, {Dims{2, 21, 32}, 1}}) {
    // The counter carries into its third word within the call.
    const Trial trial{
        .call = planned(op, DType::f32, shape, axis).set("seed", -3).set("offset", -100),
        .checked_share = 1};
    if (!backend->is_fast()) append(trials, in_every_style(trial, *backend));
    for (const Schedule& schedule :
         backend->is_fast() ? schedules_of(trial, *backend) : std::vector<Schedule>{}) {
      if (!schedule.dependent_launch) continue;
      trials.push_back(trial);
      trials.back().schedule = schedule;
    }
  }
  trials.push_back({.call = planned(op, DType::f32, {5, 1097}), .is_general = true});
  check_trials(trials, *backend);
}

TEST_CASE("a long pack shares the blocks of a row that starts within one", "[sanitize]") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input x
      u = uniform()
      output y = where(u > 0.5, u * u, x - max(x * u)) + take(u * x, 41))");
  std::vector<Trial> trials;
  for (const std::int64_t width : {197, 3001}) {
    const Trial trial{.call = planned(op, DType::f32, {9, width}), .checked_share = 1};
    const auto has_run = [](const Schedule& schedule) {
      return schedule.access == Access::staged && schedule.pack > 8;
    };
    for (const bool keeps : {false, true}) {
      std::vector<Schedule> all = schedules_of(trial, *backend);
      std::erase_if(all,
                    [&](const Schedule& each) { return !has_run(each) || each.keep != keeps; });
      REQUIRE_FALSE(all.empty());
      trials.emplace_back(trial).schedule = all.front();
    }
  }
  trials.push_back({.call = planned("dropout", DType::bf16, {9, 2001}).set("p", 0.3),
                    .shifts = {1, 1},
                    .checked_share = 1});
  check_trials(trials, *backend);
}

TEST_CASE("random values do not depend on the layout", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const Dims& strides :
       {Dims{}, Dims{1, 3, 51}, Dims{2000, 100, 1}, Dims{-408, 24, -1}, Dims{24, 72, 1}}) {
    for (const char* name : {"dropout", "softmax_dropout"}) {
      Call call = planned(name, DType::bf16, {3, 17, 24}).set("p", 0.3);
      call.bind("x", {nullptr, DType::bf16, {3, 17, 24}, strides})
          .bind("y", {nullptr, DType::bf16, {3, 17, 24}, strides});
      trials.push_back({.call = call, .checked_share = 1});
    }
  }
  Call from_device = planned("normal", DType::f32, {3, 1001});
  trials.push_back({.call = from_device.bind("generator_seed", {nullptr, DType::i64, {}})
                                .bind("generator_offset", {nullptr, DType::i64, {}})});
  trials.push_back(
      {.call = planned("bernoulli", DType::boolean, {9, 40}).bind("p", {nullptr, DType::f32, {40}}),
       .scale = 1,
       .checked_share = 1});
  for (const char* name : {"dropout", "softmax_dropout"})
    trials.push_back(
        {.call = planned(Op::builtin(name).backward(), DType::f16, {9, 197}).set("seed", 5),
         .checked_share = 1});
  check_trials(trials, *backend);
}

TEST_CASE("random ops at the ends of their ranges", "[slow]") {
  const auto backend = make_backend();
  const std::int64_t many = backend->is_fast() ? 10000000 : 20000;
  const Values counting = [](auto /*row*/, auto column) { return column % 3; };
  std::vector<Trial> trials{
      {.call = planned("dropout", DType::f32, {999}).set("p", 0),
       .values = counting,
       .inspect = equals({0, 1, 2}, 0, true)},
      {.call = planned("dropout", DType::f32, {999}).set("p", 1), .inspect = equals({0}, 0, true)},
      {.call = planned("normal", DType::f32, {many / 4})},
      {.call = planned("normal", DType::f64, {many / 4})}};
  for (const DType dtype : {DType::f16, DType::bf16})
    trials.push_back({.call = planned("uniform", dtype, {many}),
                      .inspect = [](const auto& y) { CHECK(std::ranges::max(y) < 1); }});
  check_trials(trials, *backend);
}

TEST_CASE("a cutoff is exact in every style", "[sanitize]") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input x
      input w: i64
      input k: i64 per row
      output rank = cutoff(x, 1, k)
      output weighted = cutoff(x, (w - 99) * 4000000000, k * 1000000000000))");
  const Values with_ties = [](auto row, auto column) {
    return column % 7 == 0 ? std::array{0.0, -0.0, kMasked, -kMasked, std::nan("")}[column % 5]
                           : std::round(std::sin(row + column) * 99) / 7;
  };
  std::vector<Trial> trials = in_every_style(
      {.call = planned(op, DType::f32, {4, 1096}), .values = with_ties, .checked_share = 1},
      *backend);
  trials.push_back({.call = planned(op, DType::f64, {3, 300}), .checked_share = 1});
  trials.push_back({.call = planned(op, DType::bf16, {2, 3, 16}, 1), .checked_share = 1});
  trials.push_back(
      {.call = planned(op, DType::f16, {2, 1500}), .is_general = true, .checked_share = 1});
  trials.push_back(
      {.call = planned(Op::parse("input x\nc = cumsum(x > 0)\noutput y = x - cutoff(c, 1, 9)"),
                       DType::f32, {2, 1500}),
       .is_general = true});
  // A weight that comes one element after another must be the same in each pass of the search.
  for (const std::string weight : {"cumsum(x > 0)", "integer(9 * uniform())", "integer(9 * w)"}) {
    append(trials,
           in_every_style(
               {.call = planned(Op::parse("input x\ninput w per column\noutput y = w + cutoff(x, " +
                                          weight + ", 2000)"),
                                DType::f32, {2, 1096}),
                .checked_share = 1},
               *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a row with its own settings gives the same token in any batch and style") {
  const auto backend = make_backend();
  std::set<double> tokens;
  const auto trial_of = [&](std::int64_t rows, std::int64_t own) {
    const auto own_or = [=](double value, double other) {
      return [=](auto row, auto) { return row == own ? value : other; };
    };
    return Trial{
        .call = sample_call(DType::f32, {rows, 1096},
                            {"temperature", "top_k", "top_p", "min_p", "seed", "offset"}),
        .values = [=](auto row,
                      auto column) { return 3 * std::sin(column * (row == own ? 1 : 2 + row)); },
        .given = {{"temperature", own_or(0.8, 0)},
                  {"top_k", own_or(300, 0)},
                  {"top_p", own_or(0.9, 1)},
                  {"min_p", own_or(0.01, 0)},
                  {"seed", own_or(11, 1)},
                  {"offset", own_or(1e15, 0)}},
        .checked_share = 1,
        .inspect = [&tokens, own](const auto& index) { tokens.insert(index[own]); }};
  };
  std::vector<Trial> trials = in_every_style(trial_of(2, 1), *backend);
  trials.push_back(trial_of(1, 0));
  trials.push_back(trial_of(backend->is_fast() ? 5000 : 4, 3));
  check_trials(trials, *backend);
  CHECK(tokens.size() == 1);
}

TEST_CASE("sample on a vocabulary, also with one finite logit or none") {
  const auto backend = make_backend();
  const std::int64_t width = backend->is_fast() ? 151936 : 9000;
  std::vector<Trial> trials;
  for (const Call& call :
       {sample_call(DType::f32, {3, width}),
        sample_call(DType::bf16, {3, width + 1}).set("top_k", 50).set("top_p", 0.9)}) {
    trials.push_back({.call = Call(call).set("temperature", 0.7)});
    trials.push_back(
        {.call = call,
         .values = [=](auto row,
                       auto column) { return column == (row - 1) * (width - 1) ? -7 : kMasked; },
         .inspect = equals({-1, 0, double(width - 1)})});
  }
  trials.push_back({.call = sample_call(DType::f32, {3, 9, 20}, {}, 1)
                                .bind("x", {nullptr, DType::f32, {3, 9, 20}, {9, 1, 27}})});
  trials.push_back({.call = sample_call(DType::f32, {4, 5}, {"temperature"}),
                    .values = [](auto /*row*/, auto column) { return column % 2; },
                    .given = {{"temperature",
                               [](auto row, auto /*column*/) {
                                 return std::array{0.0, -1.0, std::nan(""), -kMasked}[row];
                               }}},
                    .checked_share = 0.5,
                    .inspect = equals({1, -1, -1, -1})});
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
