// Modules, and the schedule's flags that shape them.
#include "lower/lower.hpp"

#include <algorithm>

#include "choose/candidates.hpp"
#include "common/test.hpp"
#include "config/schedule_json.hpp"
#include "lower/launching.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

struct Lowering {
  explicit Lowering(Call given) : call(std::move(given)) {}

  [[nodiscard]] Module of(const Schedule& schedule) const {
    return lower(problem.signature, bucket, schedule);
  }

  // A schedule with the keys of version 1, and perhaps more.
  [[nodiscard]] Schedule stored(const std::string& keys) const {
    const auto json = nlohmann::json::parse(R"({"row_turns": 1, "cluster_blocks": 1,
        "keep": false, "dependent_launch": true, )" +
                                            keys + "}");
    return read_schedule({json, "tuned.json"}, problem.signature, bucket);
  }

  Call call;
  Problem problem = check_shapes(call);
  Target target = target_named("sm_90");
  Bucket bucket = classify(problem, target);
};

template <class Wanted>
std::ptrdiff_t statements_in(const Module& module) {
  std::ptrdiff_t count = 0;
  for (const Launch& launch : module.launches) {
    count += std::ranges::count_if(
        launch.body, [](const Statement& each) { return std::holds_alternative<Wanted>(each); });
  }
  return count;
}

Call two_sums_of_rows() {
  return planned(Op::parse("input x\noutput a = sum_rows(x)\noutput b = sum_rows(x * max(x))"),
                 DType::bf16, {1 << 16, 4096});
}

}  // namespace

TEST_CASE("a row on chip is loaded once, and a split row once in each pass") {
  const Lowering on_chip(planned("softmax", DType::f32, {1 << 16, 4096}));
  const Module block =
      on_chip.of({.strategy = Strategy::block, .threads_per_row = 256, .pack = 4, .trips = 4});
  CHECK(block.launches.size() == 1);
  CHECK(statements_in<Load>(block) == 1);
  CHECK(statements_in<Exchange>(block) == 1);
  CHECK(block.workspace.empty());

  const Lowering long_rows(planned("softmax", DType::f32, {3, 1000000}));
  const Module split =
      long_rows.of({.strategy = Strategy::split, .threads_per_row = 256, .pack = 4, .trips = 4});
  CHECK(statements_in<Load>(split) == 2);
  // A row has 245 chunks of 4096. Each leaves a maximum and a sum, and so does their merge.
  const Geometry geometry(split, long_rows.problem, 0, target_named("sm_90"));
  REQUIRE(split.launches.size() == 3);
  CHECK(geometry.blocks(split.launches[0]) == 3 * 245);
  CHECK(geometry.blocks(split.launches[1]) == 3);
  CHECK(geometry.blocks(split.launches[2]) == 3 * 245);
  CHECK(geometry.workspace_bytes() == sizeof(float) * 2 * 3 * 246);
}

TEST_CASE("a kernel loops over the axes of its rows only where reciprocals do not serve") {
  const auto divisors = [](const Dims& shape, const Dims& strides) {
    Call call = planned("softmax", DType::f32, shape);
    return divisors_of(check_shapes(call.bind("x", {nullptr, DType::f32, shape, strides})));
  };
  const RowDivisors three = divisors({5, 3, 4, 8}, {1000, 100, 16, 1});
  CHECK(three.axes == 3);
  CHECK(three.sizes == std::array<std::uint32_t, 2>{4, 3});
  CHECK(three.reciprocals == std::array<std::uint64_t, 2>{1ULL << 62, 0x5555555555555556});
  CHECK(divisors({2, 5, 3, 4, 8}, {10000, 1000, 100, 16, 1}).axes == 0);
  CHECK(divisors({(1LL << 31) - 1, 8}, {16, 1}).axes == 1);
  CHECK(divisors({1LL << 31, 8}, {16, 1}).axes == 0);
}

TEST_CASE("each way to load is a candidate, and only a prefetch adds a transfer") {
  const Lowering lowering(two_sums_of_rows());
  const std::vector<Schedule> legal =
      candidates(lowering.problem.signature, lowering.bucket, lowering.target);
  for (const bool branches : {false, true}) {
    for (const bool prefetches : {false, true}) {
      const Schedule schedule{.strategy = Strategy::block,
                              .threads_per_row = 256,
                              .pack = 8,
                              .trips = 2,
                              .branch_after_loads = branches,
                              .prefetch = prefetches};
      CHECK(std::ranges::count(legal, schedule) == 1);
      CHECK(statements_in<Transfer>(lowering.of(schedule)) == (prefetches ? 1 : 0));
    }
  }
}

TEST_CASE("an input that is loaded late is prefetched where it moves in whole packs") {
  Call call(Op::parse("input x\ninput gain\noutput y = (x - max(x)) * gain"));
  call.bind("x", {nullptr, DType::f32, {512, 1024}, {2048, 1}});
  const Lowering lowering(call.bind("gain", {nullptr, DType::f32, {512, 1024}}));
  const auto is_prefetched = [&](Access access, Loads loads) {
    const Schedule schedule{.strategy = Strategy::block,
                            .access = access,
                            .threads_per_row = 256,
                            .pack = 4,
                            .loads = loads};
    return lowering.of(schedule).views[1].is_prefetched;
  };
  CHECK(is_prefetched(Access::direct, Loads::late));
  CHECK(!is_prefetched(Access::direct, Loads::usual));
  CHECK(!is_prefetched(Access::scalar, Loads::late));
}

TEST_CASE("a stored schedule without the later keys means what it did in version 1") {
  const std::string block = R"("strategy": "block", "access": "direct", "threads_per_row": 256,
      "rows_per_block": 1, "pack": 8, "trips": 2)";
  const auto flags = [](const Schedule& schedule) {
    return std::tuple(schedule.across_rows, schedule.branch_after_loads, schedule.prefetch);
  };
  const Lowering softmax(planned("softmax", DType::bf16, {1 << 16, 4096}));
  CHECK(flags(softmax.stored(block)) == std::tuple(false, true, false));
  CHECK(flags(softmax.stored(block + R"(, "branch_after_loads": false)")) ==
        std::tuple(false, false, false));
  CHECK(flags(Lowering(two_sums_of_rows()).stored(block)) == std::tuple(false, false, true));

  const Lowering columns(planned(Op::builtin("softmax"), DType::f32, {1 << 16, 4096}, 0));
  for (const std::string strategy : {"columns", "split"}) {
    CHECK(flags(columns.stored(R"("access": "staged", "threads_per_row": 8, "rows_per_block": 32,
        "pack": 32, "trips": 1, "strategy": ")" +
                               strategy + '"')) == std::tuple(true, false, false));
  }
}

}  // namespace rowjit::test
