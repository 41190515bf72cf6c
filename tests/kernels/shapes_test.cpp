#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/trial.hpp"
#include "ops/check.hpp"
#include "support/dtype.hpp"

namespace rowjit::test {
namespace {

constexpr std::array<std::string_view, 3> kOps{"softmax", "log_softmax", "logsumexp"};

// Walks through all pairs of an op and a dtype, so that a sweep meets each without repeating.
Call mixed(std::size_t turn, const Dims& shape) {
  return planned(kOps[turn % kOps.size()], kFloatDTypes[turn % kFloatDTypes.size()], shape);
}

void check_bucket_edges(DType dtype, std::size_t turn) {
  const auto backend = make_backend();
  const std::vector<Bucket> buckets = softmax_buckets(dtype, backend->target(), "16777216", "N");
  const auto pack = static_cast<std::int64_t>(16 / size_of(dtype));
  std::vector<Trial> trials;
  for (const Bucket& bucket : buckets) {
    if (++turn % 7 != 0 && !backend->is_fast()) continue;
    const std::int64_t first = std::max<std::int64_t>(bucket.first_width, 1);
    const std::int64_t last = bucket.has_end() ? bucket.last_width : first + 2 * pack - 1;
    const bool is_aligned = bucket.layout == Layout::aligned;
    for (const std::int64_t width : {is_aligned ? (first + pack - 1) / pack * pack : first, last}) {
      trials.push_back({.call = planned(kOps[turn % kOps.size()], dtype, {2, width}),
                        .as_many_rows = true,
                        .shifts = {is_aligned ? 0 : 1}});
    }
  }
  check_trials(trials, *backend);
}

}  // namespace

TEST_CASE("two rows of every width up to 4100", "[slow]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (std::int64_t width = 1; width <= 4100; ++width) {
    if (!backend->is_fast() && width > 140 && width % 97 != 0) continue;
    trials.push_back({.call = planned("softmax", DType::f32, {2, width})});
    trials.push_back({.call = planned("softmax", DType::bf16, {2, width}), .as_many_rows = true});
  }
  check_trials(trials, *backend);
}

TEST_CASE("both edges of the f16 buckets", "[slow]") { check_bucket_edges(DType::f16, 0); }
TEST_CASE("both edges of the bf16 buckets", "[slow]") { check_bucket_edges(DType::bf16, 2); }
TEST_CASE("both edges of the f32 buckets") { check_bucket_edges(DType::f32, 4); }
TEST_CASE("both edges of the f64 buckets") { check_bucket_edges(DType::f64, 6); }

TEST_CASE("few long rows") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const std::int64_t width : {4101, 8192, 16391, 32000, 50257, 128256, 151936, 262143}) {
    trials.push_back({.call = mixed(trials.size(), {1, width})});
  }
  check_trials(trials, *backend);
}

TEST_CASE("the reference shapes") {
  const auto backend = make_backend();
  const std::int64_t divisor = backend->is_fast() ? 1 : 16;
  std::vector<Trial> trials;
  for (const auto& [rows, width, scale] : {std::tuple{128, 512, 0.1},
                                           {64, 128, 0.1},
                                           {256, 512, 0.15},
                                           {512, 2048, 0.2},
                                           {1024, 4096, 0.25}}) {
    trials.push_back(
        {.call = planned("softmax", DType::f32, {rows / divisor, width}), .scale = scale});
  }
  check_trials(trials, *backend);
}

TEST_CASE("more rows than 16 bits count, the last block part empty") {
  const auto backend = make_backend();
  std::vector<Trial> trials{{.call = planned("softmax", DType::f16, {70001, 3})},
                            {.call = planned("logsumexp", DType::f32, {70001, 4})}};
  if (backend->is_fast()) trials.push_back({.call = planned("softmax", DType::bf16, {70001, 200})});
  check_trials(trials, *backend);
}

TEST_CASE("legal schedules all give the right result") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  std::size_t turn = 0;
  for (const std::int64_t width : {24, 201, 1000, 9001}) {
    const Trial trial{.call = mixed(width, {width < 1000 ? 67 : 3, width})};
    for (const Schedule& schedule : schedules_of(trial, *backend)) {
      if (++turn % (backend->is_fast() ? 3 : 11) != 0) continue;
      trials.push_back(trial);
      trials.back().schedule = schedule;
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("each operand at any address, and in place") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const DType dtype : {DType::bf16, DType::f32, DType::f64}) {
    const Call call = planned("softmax", dtype, {3, 1000});
    for (Trial trial : in_every_style({.call = call, .shifts = {1, 0}}, *backend)) {
      if (trial.schedule->keep == (dtype == DType::f32)) continue;
      for (const std::vector<int>& shifts : {std::vector{1, 0}, {0, 1}, {3, 3}, {63, 7}, {5, 62}}) {
        trial.shifts = shifts;
        trials.push_back(trial);
      }
    }
  }
  append(trials,
         in_every_style({.call = planned("softmax", DType::f16, {5, 1096}), .in_place = true},
                        *backend));
  check_trials(trials, *backend);
}

TEST_CASE("equal rows give equal bits, wherever they lie") {
  const auto backend = make_backend();
  constexpr std::int64_t kWidth = 1001;
  const Trial trial{.call = planned("softmax", DType::f32, {5, kWidth}),
                    .values = [](auto /*row*/, auto column) { return std::sin(column) * 4; },
                    .inspect =
                        [](const std::vector<double>& y) {
                          CHECK(std::equal(y.begin() + kWidth, y.end(), y.begin()));
                        }};
  check_trials(in_every_style(trial, *backend), *backend);
}

TEST_CASE("the schedules of GPUs without clusters") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  std::set<Strategy> strategies;
  for (const std::string_view arch : {"sm_75", "sm_80", "sm_86", "sm_89"}) {
    const Target target = target_named(arch);
    if (target.max_shared_bytes > backend->target().max_shared_bytes) continue;
    for (const std::int64_t width : {197, 4096, 14001, 32000, 50257, 128256}) {
      for (const bool as_many_rows : {false, true}) {
        trials.push_back({.call = mixed(trials.size() + target.arch, {2, width}),
                          .target = target,
                          .as_many_rows = as_many_rows});
        strategies.insert(kernel_of(trials.back(), *backend).module.schedule.strategy);
      }
    }
  }
  CHECK(strategies.size() >= 3);
  CHECK_FALSE(strategies.contains(Strategy::cluster));
  check_trials(trials, *backend);
}

TEST_CASE("a relay of more blocks than a GPU holds at once", "[slow]") {
  const auto backend = make_backend();
  const Dims shape = backend->is_fast() ? Dims{37, 1000003} : Dims{9, 60003};
  const Target target = backend->is_fast() ? backend->target() : target_named("sm_75");
  std::vector<Trial> trials;
  for (const std::string_view op : {"softmax", "layer_norm", "cumsum"}) {
    append(trials, only(in_every_style({.call = planned(op, DType::f32, shape), .target = target},
                                       *backend),
                        [](const Schedule& schedule) {
                          return schedule.strategy == Strategy::relay && !schedule.keep;
                        }));
  }
  check_trials(trials, *backend);
}

// Small enough to run under compute-sanitizer.
TEST_CASE("every strategy and access", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  std::set<Strategy> strategies;
  const Op cumsum = Op::builtin("cumsum");
  for (const Call& call :
       {planned("softmax", DType::bf16, {5, 1096}), planned("logsumexp", DType::f32, {5, 1097}),
        planned("softmax", DType::f16, {700, 3}), planned(cumsum, DType::f32, {2, 1097}),
        planned(Op::builtin("softmax"), DType::bf16, {2, 90, 24}, 1),
        planned("masked_softmax", DType::f32, {3, 600}).set("causal", true),
        planned(Op::parse("input x\noutput y = x * x"), DType::bf16, {3, 601})}) {
    std::vector<Trial> styles = in_every_style({.call = call}, *backend);
    std::erase_if(styles, [](const Trial& trial) { return trial.schedule->keep; });
    append(trials, styles);
  }
  for (const Trial& trial : trials) strategies.insert(trial.schedule->strategy);
  CHECK(strategies.size() ==
        kStrategyNames.size() - (backend->target().max_cluster_blocks > 1 ? 0 : 1));
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
