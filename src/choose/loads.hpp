// A schedule's flags for how it loads: where each can be set, and where it usually is.
#pragma once

#include "schedule/bucket.hpp"
#include "schedule/operands.hpp"
#include "schedule/schedule.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {

// Whether a block takes tile after tile, and adds them to its sums across rows.
inline bool takes_rounds(const Schedule& schedule, const Signature& signature) {
  if (schedule.strategy == Strategy::cluster) return column_sum_bytes(signature) > 0;
  return signature.program->has_totals() && schedule.strategy != Strategy::stream;
}

inline bool can_prefetch(const Schedule& schedule, const Signature& signature,
                         const Bucket& bucket) {
  return takes_rounds(schedule, signature) && bucket.is_dense &&
         (schedule.strategy == Strategy::block || schedule.strategy == Strategy::cluster);
}

// Tuning records of version 1 lack these flags and mean this, so the rule must stay as it is.
inline Schedule with_usual_loads(Schedule schedule, const Signature& signature,
                                 const Bucket& bucket) {
  // Where a block takes tile after tile, the branch costs more than it gains.
  const bool loops = takes_rounds(schedule, signature) && !schedule.takes_chunks();
  schedule.branch_after_loads = schedule.access == Access::direct && !loops;
  // A prefetch pays only where registers leave room for few blocks. More, or very large tiles,
  // crowd the cache.
  const int tile_bytes = schedule.columns_per_block() * column_bytes(signature);
  schedule.prefetch = can_prefetch(schedule, signature, bucket) && tile_bytes < 96 * kKiB &&
                      (schedule.keep || column_sum_bytes(signature) > 4 || tile_bytes >= 64 * kKiB);
  return schedule;
}

}  // namespace rowjit
