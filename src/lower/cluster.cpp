#include "lower/cluster.hpp"

#include "lower/long_searches.hpp"
#include "lower/names.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

// Each block has a slot for every warp of the row, an outbox for its own, and a mailbox.
Scope scope_of_cluster(const Schedule& schedule) {
  constexpr std::size_t kBinsBytes = 2 * kKiB;
  constexpr std::size_t kBinMailboxesBytes = 128;
  return {
      .name = "the blocks of the cluster",
      .exchange_type = "ClusterExchange",
      .slots = std::size_t(schedule.threads_per_row / kWarpLanes) * (schedule.cluster_blocks + 1),
      .extra_bytes = sizeof(std::uint64_t),
      .bins_type = "ClusterBins<Schedule, Real>",
      .bins_bytes = kBinsBytes + kBinsBytes / schedule.cluster_blocks + kBinMailboxesBytes,
      .awaiting = "cluster_wait();",
      .can_end_in_first = true};
}

// It has a slot for each of its threads, one for each row of each block, and a mailbox.
Scope scope_of_cluster_across_rows(const Schedule& schedule) {
  return {.name = "the blocks of the cluster",
          .exchange_type = "ClusterColumnExchange",
          .slots = std::size_t(schedule.threads_per_row + schedule.cluster_blocks) *
                   schedule.rows_per_block,
          .extra_bytes = sizeof(std::uint64_t),
          .awaiting = "cluster_wait();",
          .starts_in_block = true};
}

}  // namespace

Body open_cluster(Draft& draft, Residence residence, bool has_rounds) {
  const Schedule& schedule = draft.schedule;
  draft.plan_phases(
      schedule.across_rows ? scope_of_cluster_across_rows(schedule) : scope_of_cluster(schedule),
      residence);
  draft.add_template(schedule.across_rows ? "cluster_columns" : "cluster");
  const bool is_stream = residence == Residence::streamed;
  Body body = is_stream ? open_searches(draft) : Body{};
  const char* opening = has_rounds ? ".open_for_round();" : ".open();";
  const bool has_written = !body.empty();
  for (std::size_t phase = 0; phase < draft.module.phases.size(); ++phase) {
    if (!is_stream || draft.module.phases[phase].reduces())
      body.emplace_back(TemplateCall{"shared." + exchange_name(phase) + opening});
  }
  if (!body.empty())
    body.emplace_back(TemplateCall{has_written ? "cluster_publish();" : "cluster_arrive();",
                                   "tell the cluster that this block can receive"});
  return body;
}

Body close_cluster(const Draft& draft) {
  Body body;
  for (std::size_t phase = 0; phase < draft.module.phases.size(); ++phase)
    body.emplace_back(TemplateCall{"shared." + exchange_name(phase) + ".close();"});
  return body;
}

}  // namespace rowjit
