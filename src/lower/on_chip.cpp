// The strategies warp, block, columns and cluster. A row stays on chip, so one launch does it all.
#include <fmt/core.h>

#include "lower/cluster.hpp"
#include "lower/picks.hpp"
#include "lower/row_sums.hpp"
#include "schedule/column_groups.hpp"
#include "schedule/operands.hpp"

namespace rowjit {
namespace {

TileWork share_of_cluster(Draft& draft, const std::string& tile, bool has_rounds) {
  draft.module.tile_sizes.emplace_back("kClusterBlocks", draft.schedule.cluster_blocks);
  draft.module.tile_sizes.emplace_back("kShareMultiple",
                                       share_multiple(draft.program, draft.schedule));
  return {
      draft.tile(fmt::format("share_of_block({})", tile), "the block's share of the cluster's row"),
      open_cluster(draft, Residence::on_chip, has_rounds)};
}

TileWork rows_of_block(Draft& draft, const std::string& tile) {
  draft.plan_phases(draft.scope_of_block(), Residence::on_chip);
  return {draft.tile(
      tile, draft.schedule.across_rows ? "whole rows that lie side by side" : "whole rows")};
}

}  // namespace

void lower_on_chip(Draft& draft) {
  const Schedule& schedule = draft.schedule;
  const bool is_cluster = schedule.strategy == Strategy::cluster;
  // Each round costs a cluster a barrier, which only sums for each column are worth.
  OutputLaunch output{draft.rows().constant(schedule.cluster_blocks),
                      std::to_string(schedule.cluster_blocks),
                      !is_cluster || column_sum_bytes(draft.signature) > 0};
  const bool has_rounds = takes_rounds(draft, output);
  const std::string tile =
      has_rounds ? tile_in_rounds(draft, draft.tile_of_rows(block_in_rounds(schedule)))
                 : draft.tile_of_rows("block_index()");
  TileWork work =
      is_cluster ? share_of_cluster(draft, tile, has_rounds) : rows_of_block(draft, tile);
  for (std::size_t phase = 0; phase < draft.module.phases.size(); ++phase) {
    work.phases += draft.module.phases[phase].reductions.empty() ? pick_in_warp(draft, phase)
                                                                 : draft.reduce_on_chip(phase);
  }
  if (is_cluster && has_rounds) {
    output.chunk_length_code = "share_of_row<Schedule>(width)";
    output.after_round = close_cluster(draft);
  }

  Launch launch = draft.launch_of_tiles("");
  add_output_work(draft, output, std::move(work), launch);
  draft.module.launches.push_back(std::move(launch));
}

}  // namespace rowjit
