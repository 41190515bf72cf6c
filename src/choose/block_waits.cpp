#include "choose/block_waits.hpp"

#include <cmath>

namespace rowjit {
namespace {

double wait_for_sweep(const BlockWork& work, double misses, const Weights& w) {
  const Schedule& schedule = work.kernel.schedule;
  double wait = w.cache_wait + w.memory_wait * misses * (schedule.prefetch ? w.prefetched_wait : 1);
  if (work.direct_loads > 1 && schedule.branch_after_loads) wait += w.branch_wait;
  wait *= 1 + w.put_off_wait * work.put_off_loads;
  if (schedule.strategy == Strategy::stream) wait += w.stream_wait;
  if (schedule.access == Access::staged)
    wait += w.staged_wait + (work.kernel.bucket.has_whole_packs() ? w.aligned_staged_wait : 0);
  if (work.has_ragged_box) wait += w.edge_wait / schedule.threads_per_row;
  return wait + (work.tally.waits_for_blocks ? w.ticket_wait : 0);
}

// For the inputs that are loaded as they are needed.
double wait_for_late_loads(const BlockWork& work, const Weights& w) {
  const Schedule& schedule = work.kernel.schedule;
  const Tally& tally = work.tally;
  if (tally.late_column_loads + tally.late_loads == 0) return 0;
  const double groups = schedule.trips / (schedule.moves_packs() ? 1.0 : 4.0);
  return (w.late_wait + (schedule.access == Access::scalar ? w.scalar_late_wait : 0)) *
             std::sqrt(schedule.elements_per_thread() / 8.0) +
         w.missed_column_wait * work.column_misses * tally.late_column_loads * groups;
}

// Where blocks work out of step, some warps get their elements much later than others.
double wait_for_meetings(const BlockWork& work, const Meetings& meetings, double crowding,
                         const Weights& w) {
  const Schedule& schedule = work.kernel.schedule;
  double each =
      w.exchange_wait + (w.warp_wait + w.warp_drift * crowding) * schedule.threads() / kWarpLanes;
  if (schedule.cluster_blocks > 1) each += w.cluster_wait + w.cluster_drift * crowding;
  return meetings.exchanges * each + meetings.shuffles * work.shuffle_steps * w.shuffle_wait;
}

}  // namespace

double wait_for_tile(const BlockWork& work, const Surroundings& around, const Weights& weights) {
  const Tally& tally = work.tally;
  const Weights& w = weights;
  const bool is_cluster = work.kernel.schedule.cluster_blocks > 1;
  const double loading =
      tally.sweeps * wait_for_sweep(work, around.misses, w) + wait_for_late_loads(work, w);
  const double meeting =
      wait_for_meetings(work, tally.in_sweeps, around.crowding, w) +
      (work.is_persistent && is_cluster ? w.cluster_round_wait : 0) +
      tally.searches * (w.search_wait + (is_cluster ? w.cluster_search_wait : 0)) +
      tally.short_searches * w.short_search_wait +
      w.short_pick_wait * tally.short_picks / work.kernel.schedule.threads_per_row +
      w.integer_scan_wait * tally.integer_scans;
  const double working = (work.instructions - work.opening_instructions) * w.instruction_wait +
                         work.opening_instructions * w.opening_wait +
                         work.staged_reads * w.staged_read_wait;
  const double closing = wait_for_meetings(work, tally.after_sweeps, around.crowding, w) +
                         work.closing_instructions * w.instruction_wait;
  return loading + meeting + working + closing / work.tiles_per_block;
}

}  // namespace rowjit
