#include "choose/block_work.hpp"

#include <algorithm>
#include <cmath>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr double kCacheLine = 128;
constexpr double kSector = 32;

double element_bytes(const KernelFacts& kernel) {
  return static_cast<double>(size_of(kernel.view.dtype));
}

// Those of a warp that share a row.
double lanes_of(const Schedule& schedule) {
  return schedule.across_rows ? 1 : std::min(schedule.threads_per_row, kWarpLanes);
}

// As ptxas was seen to take them. estimate_registers() errs on the safe side.
double likely_registers(const KernelFacts& kernel, const KernelFacts::OfLaunch& launch) {
  const Schedule& schedule = kernel.schedule;
  double registers = kernel.registers - (kernel.row_instructions < 12 ? 12 : 6);
  if (schedule.cluster_blocks > 1) registers += 4;
  const Tally& tally = launch.tally;
  if (tally.searches > 0) registers += 32;
  if (tally.searches + tally.scans > 0 && schedule.keep && tally.in_sweeps.exchanges > 1)
    registers += schedule.elements_per_thread();
  const int elements = schedule.elements_per_thread();
  if (schedule.access == Access::scalar) return registers + std::min(elements / 2, 12);
  if (schedule.access != Access::staged) return registers + (launch.launch.is_persistent ? 4 : 0);
  if (!schedule.keep) registers += std::min(elements / 4, 12);
  const bool has_addresses = kernel.view.staging >= View::Staging::box;
  return registers + (has_addresses ? std::min(8 + elements / 2, 24) : 0);
}

// Instructions for each element of an operand.
double move_cost(const KernelFacts& kernel, const Weights& w) {
  const View& view = kernel.view;
  if (view.access == Access::direct) return w.pack_move * (view.is_spaced() ? 2 : 1);
  if (view.access == Access::shifted) return w.shifted_move;
  if (view.access == Access::staged) {
    if (view.staging == View::Staging::box && kernel.bucket.arrangement != Arrangement::crossed)
      return w.odd_box_move;
    return std::array{w.run_move, w.run_move,         w.columns_move,
                      w.box_move, w.interleaved_move, w.groups_move}
        .at(static_cast<std::size_t>(view.staging));
  }
  if (view.addresses <= View::Addresses::contiguous) return w.scalar_move;
  return view.addresses == View::Addresses::strided ? w.strided_move : w.scattered_move;
}

// For each lane of a row in a warp.
double instructions_for_picks(const KernelFacts& kernel, const Tally& tally, const Weights& w) {
  if (tally.short_searches == 0) return 0;
  const double lanes = lanes_of(kernel.schedule);
  const double picks = 1.0 * tally.short_picks / tally.short_searches;
  const double rounds = std::max(picks / lanes, 1.0);
  return tally.short_searches * (w.short_search + w.short_lane * lanes +
                                 (w.short_pick + w.short_pair * picks) * rounds) +
         kernel.pick_instructions *
             (w.pick_arithmetic + (rounds > 1 ? w.round_arithmetic * rounds : 0));
}

double instructions_per_element(const KernelFacts& kernel, const Tally& tally, double unsure_share,
                                const Weights& w) {
  const Schedule& schedule = kernel.schedule;
  const bool is_staged = schedule.access == Access::staged;
  double unpacking = w.unpacking * (element_bytes(kernel) < 4 ? 1 : 0);
  if (is_staged) unpacking += w.staged_unpacking;
  if (is_staged && kernel.view.staging >= View::Staging::interleaved)
    unpacking += move_cost(kernel, w) / 2;
  double masking = schedule.holds_whole_rows() ? w.masking * unsure_share : w.chunk_masking;
  if (schedule.moves_packs()) masking = 0;
  const double lone_load = schedule.moves_packs() ? w.column_load : w.lone_column_load;
  const bool is_scattered = kernel.view.addresses > View::Addresses::strided;
  const double late_load =
      w.late_load + (is_staged ? lone_load + (is_scattered ? w.scattered_late_load : 0) : 0);
  return w.arithmetic * tally.instructions * kernel.real_words + unpacking * tally.unpackings +
         (w.term + masking) * tally.terms + w.search * tally.searches + w.scan * tally.scans +
         w.picking * tally.short_searches + w.integer_scan * tally.integer_scans +
         lone_load * tally.column_loads + late_load * tally.late_loads +
         move_cost(kernel, w) * (tally.loads + w.store_to_load * tally.stores);
}

double instructions_per_tile(const KernelFacts& kernel, const Tally& tally, const Weights& w) {
  const Schedule& schedule = kernel.schedule;
  double operand = w.operand;
  if (schedule.access == Access::staged || schedule.access == Access::shifted) {
    operand += w.staged_operand;
    if (kernel.view.staging != View::Staging::one_run &&
        kernel.view.staging != View::Staging::columns)
      operand += w.row_staged_operand;
  }
  double tile = w.tile;
  if (schedule.strategy != Strategy::stream) {
    tile += (kernel.bucket.is_dense ? 0 : w.strided_tile) +
            (schedule.across_rows ? w.tile_across_rows : 0);
  }
  // A row's own few threads store the elements at its ends one by one.
  if (schedule.access == Access::staged && kernel.view.staging == View::Staging::each_row) {
    tile += w.row_edge * tally.stores / tally.sweeps *
            std::ceil(2 * kPackBytes / element_bytes(kernel) / lanes_of(schedule));
  }
  return tile * tally.sweeps + instructions_for_picks(kernel, tally, w) +
         w.merged_part * tally.running_results +
         ((schedule.cluster_blocks > 1 ? w.cluster_search_tile : w.search_tile) +
          w.search_bins / schedule.threads()) *
             tally.searches +
         operand * (tally.loads + tally.stores);
}

double instructions_of(const Meetings& meetings, const Schedule& schedule, const Weights& w) {
  const int whole_warps = schedule.threads_per_row * schedule.cluster_blocks / kWarpLanes;
  double parts = whole_warps;
  double lanes = std::clamp<double>(parts, 1, kWarpLanes);
  if (schedule.across_rows) {
    parts = schedule.threads_per_row;
    if (schedule.cluster_blocks > 1) parts = (parts + schedule.cluster_blocks) / 2;
    lanes = std::max(1.0 * kWarpLanes / schedule.rows_per_block, 1.0);
  }
  const int to_all_blocks = schedule.cluster_blocks > 1 ? meetings.exchanges - meetings.sends : 0;
  return w.shuffle * meetings.shuffled * std::log2(lanes_of(schedule)) +
         w.exchange * meetings.exchanges + w.cluster_exchange * to_all_blocks +
         meetings.exchanged * (w.merged_part * parts / lanes + w.shuffle * std::log2(lanes));
}

// Whether each row of a block's tile starts where the last ends. Those of `flat` are pieces of a
// row.
bool tiles_adjoin(const KernelFacts& kernel) {
  return kernel.bucket.is_dense || kernel.schedule.strategy == Strategy::flat;
}

// What a group of channels is taken to have.
constexpr double kUsualChannels = 8;

// As in a scan, where the lanes of a row do not take neighbouring columns at the same time.
bool lanes_have_own_runs(const Schedule& schedule) {
  return !schedule.moves_packs() && schedule.pack > 1;
}

// How many neighbouring bytes the lanes of a warp move at once.
double bytes_side_by_side(const KernelFacts& kernel, const CallSize& call) {
  const Schedule& schedule = kernel.schedule;
  const Bucket& bucket = kernel.bucket;
  const double size = element_bytes(kernel);
  const double lanes = lanes_of(schedule);
  const double rows_in_warp = kWarpLanes / lanes;
  if (schedule.access == Access::staged && bucket.arrangement == Arrangement::crossed)
    return std::min(1.0 * schedule.threads_per_row * kPackBytes, kCacheLine);
  if (schedule.access == Access::staged)
    return kernel.view.staging == View::Staging::each_row ? lanes * kPackBytes : kCacheLine;
  if (bucket.arrangement == Arrangement::groups) return size * kUsualChannels;
  const double adjoining =
      lanes_have_own_runs(schedule) ? std::max(lanes / schedule.pack, 1.0) : lanes;
  if (bucket.most_side_by_side()) {
    if (schedule.across_rows && !lanes_have_own_runs(schedule)) return size * kWarpLanes;
    const auto few = static_cast<double>(call.side_by_side);
    return size * (rows_in_warp < few ? rows_in_warp : few * adjoining);
  }
  if (schedule.across_rows) return size * std::min(schedule.rows_per_block, kWarpLanes);
  if (bucket.arrangement == Arrangement::crossed) return size * rows_in_warp;
  if (lanes_have_own_runs(schedule)) return size * adjoining;
  const bool takes_rows_whole = tiles_adjoin(kernel) && schedule.trips == 1;
  return size * (takes_rows_whole ? kWarpLanes : lanes) *
         (schedule.moves_packs() ? schedule.pack : 1);
}

// How many more sectors a warp's stores touch than they fill. Those of a thread with few elements
// soon fill each other's.
double split_sectors_of(const KernelFacts& kernel, const CallSize& call) {
  const Schedule& schedule = kernel.schedule;
  const double together = bytes_side_by_side(kernel, call);
  if (schedule.access != Access::scalar || schedule.across_rows || schedule.pack > 1)
    return std::max(kSector / together - 1, 0.0);
  return kSector / together * std::clamp((schedule.trips - 5) / 8.0, 0.03, 2.0);
}

// Turns that a warp takes for each access to a staged element.
double bank_turns(const KernelFacts& kernel, const Weights& w) {
  if (kernel.schedule.across_rows) return 1;
  double conflict = kernel.bucket.layout == Layout::aligned ? w.bank_conflict : w.odd_bank_conflict;
  if (kernel.view.staging == View::Staging::each_row) conflict = w.row_bank_conflict;
  return 1 + conflict * std::sqrt(kWarpLanes / lanes_of(kernel.schedule) - 1);
}

double accesses_per_element(const KernelFacts& kernel, const Tally& tally, const CallSize& call,
                            const Weights& w) {
  const Schedule& schedule = kernel.schedule;
  const double warp_bytes = element_bytes(kernel) * kWarpLanes;
  const double whole = warp_bytes / kCacheLine;
  const double together = bytes_side_by_side(kernel, call);
  double lines = warp_bytes / std::min(together, kCacheLine);
  if (kernel.bucket.most_side_by_side() && !lanes_have_own_runs(schedule) &&
      kWarpLanes / lanes_of(schedule) < static_cast<double>(call.side_by_side))
    lines = std::min(lines, 1 + whole * static_cast<double>(call.side_by_side));
  // Short rows lie near each other, unless they were padded to be aligned.
  const Bucket& bucket = kernel.bucket;
  if (schedule.access == Access::scalar && bucket.layout <= Layout::contiguous &&
      (bucket.is_dense || !bucket.has_whole_packs()))
    lines = std::min(lines, 1 + whole * static_cast<double>(call.width) / lanes_of(schedule));
  const double least = schedule.access == Access::scalar ? 1 : whole;
  const bool is_scalar = schedule.access == Access::scalar;
  const double further = std::max(lines - least, 0.0);
  const double load = least + further * (is_scalar ? w.scalar_load_line : w.load_line);
  const double store = least + further * (is_scalar ? w.scalar_store_line : w.store_line);
  double accesses =
      tally.column_loads * (schedule.moves_packs() ? whole : 1) + load * tally.loads +
      (store + w.split_sector * whole * split_sectors_of(kernel, call)) * tally.stores;
  if (schedule.access == Access::staged) {
    accesses += w.shared_access * (tally.unpackings + tally.stores) * bank_turns(kernel, w) +
                whole * (tally.loads + tally.stores);
  } else if (schedule.across_rows && kernel.bucket.arrangement == Arrangement::crossed) {
    accesses += w.stray_element * tally.stores;
  }
  return accesses;
}

// A warp works for as long as its first lane, which shows where a thread's packs are long.
double busy_elements(const KernelFacts& kernel, double length) {
  const Schedule& schedule = kernel.schedule;
  if (!kernel.draws_within_blocks) return length / schedule.threads_per_row + 1;
  const double per_trip = 1.0 * schedule.threads_per_row * schedule.pack;
  const double rest = std::fmod(length, per_trip);
  const double warps = 1.0 * schedule.threads_per_row / lanes_of(schedule);
  const double busy_warps = std::ceil(rest / schedule.pack / lanes_of(schedule));
  return std::floor(length / per_trip) * schedule.pack +
         std::min<double>(rest + 1, schedule.pack) * busy_warps / warps;
}

// The L1 cache has what the blocks' shared memory leaves.
double column_misses_of(const BlockWork& work, const Launch& launch, const Target& target,
                        const Weights& w) {
  constexpr double kLeastCache = 28 * kKiB;
  const double shared = std::round(work.resident) * static_cast<double>(launch.shared_bytes);
  const double cache = kLeastCache + std::max(target.max_shared_bytes - shared, 0.0);
  const double wanted =
      static_cast<double>(work.call.width) * work.tally.column_bytes / work.tally.sweeps;
  return wanted / (wanted + w.l1_share * cache);
}

}  // namespace

double resident_blocks(const KernelFacts& kernel, const KernelFacts::OfLaunch& of_launch,
                       const Target& target) {
  const Launch& launch = of_launch.launch;
  constexpr int kReservedBytes = kKiB;
  constexpr std::array kDoubts{0.88, 0.96, 1.04, 1.12};
  const int by_shared = (target.max_shared_bytes + kReservedBytes) /
                        (static_cast<int>(launch.shared_bytes) + kReservedBytes);
  constexpr int kMostOfClusters = 8;  // The timings show no gain from room for more.
  int most = std::min(by_shared, target.most_resident_blocks(launch.threads) / target.sm_count);
  if (launch.cluster_blocks > 1) most = std::min(most, kMostOfClusters);
  double sum = 0;
  for (const double doubt : kDoubts) {
    const double registers =
        8 * std::max(std::round(doubt * likely_registers(kernel, of_launch) / 8), 4.0);
    sum +=
        std::clamp(std::floor(1.0 * kRegistersOfSm / launch.threads / registers), 1.0, 1.0 * most);
  }
  return sum / kDoubts.size();
}

BlockWork::BlockWork(const KernelFacts& facts, const KernelFacts::OfLaunch& launch,
                     const CallSize& size, double block_count, const Target& target,
                     const Weights& weights)
    : kernel(facts),
      tally(launch.tally),
      call(size),
      blocks(block_count),
      resident(resident_blocks(facts, launch, target)),
      is_persistent(launch.launch.is_persistent),
      shuffle_steps(std::log2(lanes_of(facts.schedule))) {
  const Schedule& schedule = kernel.schedule;
  const Weights& w = weights;
  // A cluster that takes row after row was seen to lose by the branch as often as it gains.
  if (schedule.access == Access::direct && !(is_persistent && schedule.cluster_blocks > 1))
    direct_loads = 1.0 * tally.loads * schedule.trips / tally.sweeps;
  if (!schedule.branch_after_loads) {
    // The assembler moves early loads of weights down to the pass that uses them.
    const int early_loads = tally.column_loads - tally.late_column_loads;
    put_off_loads = std::log2(std::max(direct_loads, 1.0)) *
                    (1 + w.put_off_column * early_loads * tally.in_sweeps.shuffles);
  }
  const std::int64_t held = std::int64_t{schedule.rows_per_block} * schedule.row_turns;
  const bool has_seams = kernel.can_have_seams && call.has_short_runs();
  const std::int64_t together = schedule.across_rows && !has_seams ? call.side_by_side : call.rows;
  tiles_along_row =
      static_cast<double>(schedule.holds_whole_rows()
                              ? schedule.cluster_blocks
                              : ceil_div<std::int64_t>(call.width, schedule.columns_per_block()));
  const std::int64_t tiles_across_rows = call.rows / together * ceil_div(together, held);
  double tiles = static_cast<double>(tiles_across_rows) * tiles_along_row;
  double length = static_cast<double>(call.width) / tiles_along_row;
  if (schedule.strategy == Strategy::flat) {
    tiles = blocks;
    length = schedule.columns_per_block();
  }
  if (tally.waits_for_blocks) blocks = tiles;
  tiles_per_block = std::max(tiles / blocks, 1.0);
  if (is_persistent) tiles_per_block = std::ceil(tiles_per_block);
  column_misses = column_misses_of(*this, launch.launch, target, w);

  const double room = schedule.elements_per_thread();
  const double busy = std::min(room, busy_elements(kernel, length));
  const double unsure = std::max(1 - kernel.sure_length / length, 0.0);
  const double rows =
      schedule.strategy == Strategy::stream ? 1 / tiles_per_block : schedule.row_turns;
  opening_instructions = instructions_per_tile(kernel, tally, w);
  instructions =
      opening_instructions + rows * w.row_arithmetic * kernel.row_instructions +
      schedule.row_turns * (busy * instructions_per_element(kernel, tally, unsure, w) +
                            (room - busy) * w.idle_element * (tally.loads + tally.stores) +
                            instructions_of(tally.in_sweeps, schedule, w));
  if (schedule.access == Access::staged)
    staged_reads = schedule.row_turns * busy * tally.unpackings;
  constexpr double kCachedInstructions = 2048;
  const double most_registers =
      std::min<double>(kMaxRegistersPerThread, 1.0 * kRegistersOfSm / schedule.threads());
  const double spilled = std::max(1.1 * likely_registers(kernel, launch) / most_registers - 1, 0.0);
  instructions *= 1 + w.spill * spilled + w.long_code * instructions / kCachedInstructions;
  accesses = schedule.row_turns * busy * accesses_per_element(kernel, tally, call, w);
  closing_instructions = instructions_of(tally.after_sweeps, schedule, w);
  if (tally.leaves_sums) {
    const double rows_in_warp = schedule.across_rows ? std::min(schedule.rows_per_block, kWarpLanes)
                                                     : kWarpLanes / lanes_of(schedule);
    closing_instructions +=
        (1 + room * kernel.sum_words) * (w.leaving_sum + w.shuffle * std::log2(rows_in_warp));
  }

  const double bytes = element_bytes(kernel);
  const Bucket& bucket = kernel.bucket;
  const bool is_odd = bucket.layout != Layout::aligned_columns && !bucket.has_whole_packs();
  const bool is_one_run =
      schedule.strategy == Strategy::flat || (bucket.is_dense && schedule.holds_whole_rows());
  const double run = length * bytes * (is_one_run ? static_cast<double>(held) : 1);
  double waste = (is_odd ? w.odd_run_waste : w.run_waste) / run;
  if (bucket.has_rows_side_by_side()) waste = 0;
  if (bucket.arrangement == Arrangement::crossed) {
    const bool is_ragged = std::fmod(static_cast<double>(call.width) * bytes, kPackBytes) > 0;
    waste = (is_ragged ? w.odd_crossed_waste : w.crossed_waste) / run;
    has_ragged_box = is_ragged && schedule.access == Access::staged;
    if (has_ragged_box)
      instructions += w.box_edge * tally.sweeps * kPackBytes / bytes / schedule.threads_per_row;
  }
  if (bucket.has_rows_side_by_side() && (held < call.side_by_side || has_seams)) {
    const double channels = bucket.arrangement == Arrangement::groups ? kUsualChannels : 1;
    const double across = std::max(static_cast<double>(held) * channels * bytes, kSector / 2);
    const bool starts_anywhere =
        bucket.layout == Layout::columns && bucket.arrangement == Arrangement::any;
    const double tiles_across =
        std::max(static_cast<double>(call.side_by_side) / static_cast<double>(held), 1.0);
    waste += ((starts_anywhere ? w.odd_side_waste : w.side_waste) +
              w.far_side_waste * std::log2(tiles_across)) /
             across;
    accesses += w.short_run * busy * (tally.loads + tally.stores) * bytes / across;
  }
  if (tally.stores > 0)
    waste += w.split_store_waste * std::min(split_sectors_of(kernel, call), 3.0);
  cache_waste += waste;
  memory_waste += w.missed_waste * waste;
}

}  // namespace rowjit
