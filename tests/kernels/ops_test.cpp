#include <algorithm>
#include <cmath>

#include "kernels/trial.hpp"
#include "ops/symbolic.hpp"
#include "ops/table.hpp"

namespace rowjit::test {
namespace {

constexpr std::array<std::size_t, 9> kSteps{1, 3, 5, 11, 17, 23, 43, 89, 173};

Call arange(DType dtype, Scalar start, Scalar end, Scalar step) {
  return planned("arange", dtype, {}).set("start", start).set("end", end).set("step", step);
}

}  // namespace

TEST_CASE("every op in its combinations of dtypes", "[slow]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const Op& op : builtin_ops()) {
    const OpDefinition& definition = op.definition();
    const std::vector<std::vector<DType>> all = dtype_combinations(definition);
    REQUIRE_FALSE(all.empty());
    // Of an op that has many, a sample. A prime step passes through every operand's dtypes.
    const std::size_t most = backend->is_fast() ? 64 : 6;
    const std::size_t step = *std::ranges::lower_bound(kSteps, all.size() / most);
    for (std::size_t at = 0; at < all.size(); at += step) {
      CallPattern pattern{Call(op), all[at][definition.dtype_leader()]};
      for (const Setting& setting : definition.settings) {
        if (!setting.default_value) pattern.call.set(setting.name, setting.counts_picks ? 3 : 203);
      }
      if (std::ranges::count(definition.settings, "power_of_two", &Setting::name) > 0)
        pattern.call.set("power_of_two", true);  // Only then may a scale be e8m0.
      for (std::size_t i = 0; i < all[at].size(); ++i)
        pattern.dtypes[definition.operand(i).name] = all[at][i];
      const Values half = [](auto, auto) { return 0.5; };
      trials.push_back({.call = pattern.at({5, 72}),
                        .given = {{"temperature", half}, {"top_p", half}, {"min_p", half}},
                        .scale = 1,
                        .integer_scale = 1});
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("masked_softmax with everything broadcast") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const std::int64_t width : {328, 329}) {
    Call call = planned("masked_softmax", DType::bf16, {2, 2, 3, width});
    call.bind("mask", {nullptr, DType::boolean, {2, 1, 1, width}});
    call.bind("bias", {nullptr, DType::bf16, {2, 3, width}});
    call.bind("lengths", {nullptr, DType::i32, {2, 1, 1}});
    append(trials, in_every_style({.call = call.set("scale", 0.3).set("causal", true)}, *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("masked_softmax gives known values, and zeros for a row with nothing kept") {
  const auto backend = make_backend();
  // With 4 rows of 3, the causal rows keep 0, 1, 2 and 3 columns.
  const Trial trial{.call = planned("masked_softmax", DType::f32, {4, 3}).set("causal", true),
                    .values =
                        [](auto /*row*/, auto column) {
                          return std::array{-20000, -20001, 5}[column];
                        },
                    .inspect = equals({0, 0, 0, 1, 0, 0, 0.731059, 0.268941, 0, 0, 0, 1})};
  check_trials(in_every_style(trial, *backend), *backend);
}

TEST_CASE("masked_softmax gives 0 for a column that is not kept, also beside a NaN") {
  const auto backend = make_backend();
  const double nan = std::nan("");
  const Call plain = planned("masked_softmax", DType::f32, {2, 3});
  std::vector<Trial> trials;
  for (const Call& call :
       {Call(plain).bind("mask", {nullptr, DType::boolean, {2, 3}}),
        Call(plain).bind("lengths", {nullptr, DType::i32, {2}}), Call(plain).set("causal", true)}) {
    trials.push_back(
        {.call = call,
         .values = [=](auto /*row*/, auto column) { return column == 0 ? nan : column; },
         .given = {{"mask", [](auto /*row*/, auto column) { return column < 2; }},
                   {"lengths", [](auto, auto) { return 2; }}},
         .checked_share = 0.1,
         .inspect = equals({nan, nan, 0})});
  }
  check_trials(trials, *backend);
}

TEST_CASE("scans in every style") {
  const auto backend = make_backend();
  std::vector<Trial> trials =
      in_every_style({.call = planned("cumsum", DType::bf16, {3, 1097})}, *backend);
  append(trials,
         in_every_style(
             {.call = planned("cumprod", DType::f32, {3, 1096}),
              .values = [](auto row, auto column) { return 1 + std::sin(row + column) / 4; }},
             *backend));
  const Op nested = Op::parse(
      "input x\nc = cumsum(exp(x - max(x)))\noutput y = cumsum(c / max(c)) + cumprod(x * 0 - 1)");
  append(trials, in_every_style({.call = planned(nested, DType::f64, {2, 1096})}, *backend));
  const auto counts = [](const std::vector<double>& y) {
    CHECK(std::ranges::adjacent_find(y, [](double a, double b) { return b != a + 1; }) == y.end());
  };
  for (const std::int64_t width : {50257, 700001}) {
    trials.push_back({.call = planned("cumsum", DType::f32, {1, width}),
                      .values = [](auto, auto) { return 1; },
                      .inspect = counts});
  }
  trials.push_back({.call = planned("cumprod", DType::f32, {}),
                    .values = [](auto, auto) { return 7; },
                    .inspect = equals({7})});
  check_trials(trials, *backend);
}

TEST_CASE("arange gives known values") {
  const auto backend = make_backend();
  constexpr std::int64_t kHuge = (std::int64_t{1} << 62) + 1;
  check_trials({{.call = arange(DType::f16, 0.0, 5.0, 1.0), .inspect = equals({0, 1, 2, 3, 4})},
                {.call = arange(DType::bf16, 0.0, 5.0, 1.0), .inspect = equals({0, 1, 2, 3, 4})},
                {.call = arange(DType::bf16, 241.0, 273.0, 1.0),
                 .inspect = equals({256, 256, 258, 260, 260, 260}, 15)},
                {.call = arange(DType::i32, 7.0, -4.0, -5.0), .inspect = equals({7, 2, -3})},
                {.call = arange(DType::i64, kHuge, kHuge + 1001, 1.0)},
                {.call = arange(DType::f32, -1.0, 1.0, 1.0 / 400003)}},
               *backend);
}

}  // namespace rowjit::test
