// The twin is only worth having if it fails for wrong kernels.
#include <algorithm>

#include "host/twin_backend.hpp"

namespace rowjit::test {
namespace {

// What the twin says of a softmax in whose source `right` has become `wrong`.
std::string verdict_on(Strategy strategy, Access access, const std::string& right,
                       const std::string& wrong) {
  TwinBackend backend([&](std::string source) {
    const std::size_t at = source.rfind(right);
    REQUIRE(at != std::string::npos);
    return source.replace(at, right.size(), wrong);
  });
  Trial trial{.call = planned("softmax", DType::f32, {3, 1096})};
  const std::vector<Schedule> schedules = schedules_of(trial, backend);
  trial.schedule = *std::ranges::find_if(schedules, [&](const Schedule& schedule) {
    return schedule.strategy == strategy && schedule.access == access && schedule.dependent_launch;
  });
  const Kernel kernel = kernel_of(trial, backend);
  backend.compile({kernel});
  try {
    return fault_of(trial, kernel, backend);
  } catch (const twin::Fault& fault) {
    return fault.what();
  }
}

}  // namespace

TEST_CASE("the twin passes a kernel that was edited to no effect") {
  CHECK(verdict_on(Strategy::block, Access::staged, "sync_block();", "sync_block();;").empty());
}

TEST_CASE("the twin catches planted indexing bugs") {
  check_contains(verdict_on(Strategy::block, Access::direct, "< length - place_of(0)",
                            "<= length - place_of(0)"),
                 {"out of bounds"});
  check_contains(
      verdict_on(Strategy::block, Access::direct, "row + tile.column(0)", "row + tile.column(1)"),
      {"misaligned"});
  check_contains(
      verdict_on(Strategy::split, Access::direct, "chunk < chunks_", "chunk + 1 < chunks_"),
      {"the reference gives"});
}

TEST_CASE("the twin catches dropped barriers and waits") {
  const auto without = [](Strategy strategy, Access access, const std::string& statement,
                          const std::string& before = "") {
    return verdict_on(strategy, access, before + statement, before);
  };
  CHECK_FALSE(without(Strategy::block, Access::direct, "sync_block();").empty());
  CHECK_FALSE(without(Strategy::block, Access::staged, "sync_block();").empty());
  CHECK_FALSE(without(Strategy::block, Access::staged, "wait_for_pack_copies();").empty());
  CHECK_FALSE(
      without(Strategy::block, Access::staged, "sync_block();", "wait_for_pack_copies();\n  ")
          .empty());
  CHECK_FALSE(without(Strategy::cluster, Access::direct, "wait_for_mailbox(&mailbox_);").empty());
  check_contains(without(Strategy::cluster, Access::direct, "cluster_wait();"),
                 {"may not be open"});
  check_contains(without(Strategy::cluster, Access::direct, "cluster_arrive();"), {"deadlock"});
  CHECK_FALSE(without(Strategy::relay, Access::direct, "store(counters + at, 0U)").empty());
  check_contains(without(Strategy::relay, Access::direct, "leg.hand_over();"), {"has not started"});
  check_contains(without(Strategy::warp, Access::direct, "wait_for_previous_kernel();"),
                 {"previous kernel"});
}

}  // namespace rowjit::test
