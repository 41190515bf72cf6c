#include "choose/cost_model.hpp"

#include <algorithm>
#include <cmath>

#include "choose/block_waits.hpp"
#include "choose/search_cost.hpp"
#include "lower/lower.hpp"
#include "lower/trace.hpp"
#include "lower/views.hpp"
#include "schedule/operands.hpp"

namespace rowjit {
namespace {

// A launch is nearly as slow as its tightest limit, the more so the more blocks an SM holds. With a
// single wave its blocks all load, compute and store in step, and the limits add up further.
class LaunchCost {
 public:
  LaunchCost(const BlockWork& work, const Target& target, const Weights& weights)
      : work_(work), schedule_(work.kernel.schedule), target_(target), w_(weights) {}

  [[nodiscard]] double microseconds() const {
    const double together = std::min(blocks_per_sm_, work_.resident);
    double waves = blocks_per_sm_ / together;
    const double crowding = 1 - 1 / (waves * work_.tiles_per_block);
    waves += w_.partial_wave * (std::ceil(waves) - waves);
    const double turns = waves * work_.tiles_per_block;
    const double working = std::max(issuing(), accessing());
    const double moving = overlapped({cache_traffic(), memory_traffic()}, w_.memory_overlap);
    const double waiting = turns * wait_for_tile(work_, {misses_, crowding}, w_) +
                           (w_.own_work * working + w_.own_traffic * moving) / together;
    const double steady = overlapped({working, moving, starting(), waiting},
                                     w_.overlap + w_.block_overlap * std::log2(together));
    const double in_step = working + moving + starting() + waiting;
    // Streams end at different times, and too few of them are left to keep memory busy.
    const double drain = schedule_.strategy == Strategy::stream ? w_.drain * moving / waves : 0;
    return w_.launch + steady + w_.in_step * (in_step - steady) / (turns * turns) + drain;
  }

 private:
  // Blocks start while the launch before still runs, on whichever SMs have room. So where not all
  // room is needed, some SMs get more than their share.
  [[nodiscard]] double busiest_sm() const {
    // A large cluster fits only where many SMs of one group have room, so some stay idle.
    const double idle = w_.cluster_gaps * (schedule_.cluster_blocks - 1) / work_.resident;
    const double mean = work_.blocks / target_.sm_count;
    const double spare = std::max(std::min(work_.resident - mean, mean - 1), 0.0);
    return std::ceil(mean) + idle * std::max(mean - 0.5, 0.0) +
           spare * (w_.early_start + (schedule_.cluster_blocks > 1 ? w_.early_cluster_start : 0));
  }

  [[nodiscard]] double warps() const { return 1.0 * schedule_.threads() / kWarpLanes; }

  [[nodiscard]] double issuing() const {
    return blocks_per_sm_ * warps() * w_.instruction *
           (work_.tiles_per_block * work_.instructions + work_.closing_instructions);
  }

  [[nodiscard]] double accessing() const {
    return blocks_per_sm_ * work_.tiles_per_block * warps() * work_.accesses * w_.access;
  }

  [[nodiscard]] double starting() const {
    const int cluster = schedule_.cluster_blocks;
    return (work_.tally.waits_for_blocks ? w_.ticket * work_.blocks : 0) +
           blocks_per_sm_ *
               (w_.block_start +
                (cluster > 1 ? w_.cluster_start + w_.large_cluster_start * cluster : 0));
  }

  [[nodiscard]] double elements() const {
    return static_cast<double>(work_.call.rows) * static_cast<double>(work_.call.width);
  }

  [[nodiscard]] double cache_traffic() const {
    const Tally& tally = work_.tally;
    double bytes = tally.loaded_bytes + tally.stored_bytes * w_.stored_byte;
    if (!schedule_.across_rows) bytes += w_.column_byte * tally.column_bytes * work_.column_misses;
    return elements() * bytes * work_.cache_waste * w_.cached_byte * blocks_per_sm_ / work_.blocks;
  }

  // Of the bytes that a launch reads more than once.
  [[nodiscard]] double rereads_missing() const {
    if (work_.tally.waits_for_blocks) return w_.relay_misses * misses_;
    const double running = std::min(work_.resident * target_.sm_count / work_.blocks, 1.0);
    return share_missing(running * elements() * work_.kernel.tiled_bytes, target_, w_.reread_share,
                         w_.cache_edge);
  }

  [[nodiscard]] double memory_traffic() const {
    const Tally& tally = work_.tally;
    const double read_once = 1.0 * tally.loaded_bytes / tally.sweeps;
    double bytes = (read_once + tally.stored_bytes) * misses_;
    if (tally.sweeps > 1) bytes += (tally.loaded_bytes - read_once) * rereads_missing();
    bytes *= 1 + w_.put_off_traffic * work_.put_off_loads;
    bytes *= 1 + (work_.is_persistent ? w_.round_traffic * std::log2(work_.resident)
                                      : w_.long_run_traffic * std::log2(work_.tiles_per_block));
    return elements() * bytes * work_.memory_waste * w_.memory_byte / target_.sm_count;
  }

  const BlockWork& work_;
  const Schedule& schedule_;
  const Target& target_;
  const Weights& w_;
  double blocks_per_sm_ = busiest_sm();
  double misses_ =
      share_missing(elements() * work_.kernel.tiled_bytes, target_, w_.cache_share, w_.cache_edge);
};

}  // namespace

double overlapped(std::initializer_list<double> times, double overlap) {
  const double largest = *std::ranges::max_element(times);
  if (largest == 0) return 0;
  double sum = 0;
  for (const double time : times) sum += std::pow(time / largest, 1 + overlap);
  return largest * std::pow(sum, 1 / (1 + overlap));
}

KernelFacts::KernelFacts(const Signature& signature, Module module)
    : bucket(module.bucket),
      schedule(module.schedule),
      view(module.views[signature.program->leader]),
      sure_length(module.sure_length),
      registers(std::min(estimate_registers(signature, module), kMaxRegistersPerThread)),
      real_words(static_cast<int>(size_of(signature.compute)) / 4),
      sum_words(column_sum_bytes(signature) / 4),
      can_have_seams(rowjit::can_have_seams(*signature.program, bucket, schedule)),
      draws_within_blocks(rowjit::draws_within_blocks(*signature.program, bucket, schedule)) {
  const Program& program = *signature.program;
  std::map<std::string, Tally> functions;
  for (Launch& launch : module.launches) {
    const Tally tally =
        launch.has_function() ? tally_of(program, launch, module) : functions.at(launch.suffix);
    if (launch.stage > 0) functions.try_emplace(launch.suffix, tally);
    launch.body.clear();
    launches.push_back({std::move(launch), tally});
  }
  sizes = std::move(module.sizes);
  for (std::size_t i = 0; i < program.operand_count(); ++i)
    tiled_bytes += program.is_tiled(i) ? static_cast<int>(size_of(signature.dtypes[i])) : 0;
  tiled_bytes = std::max(tiled_bytes, 1);
  for (const Node& node : program.nodes) {
    if (node.level == Level::row && !node.is_reduction())
      row_instructions += facts_of(node.kind).cost;
    if (node.picks) pick_instructions += facts_of(node.kind).cost;
  }
}

double share_missing(double bytes, const Target& target, double share_of_cache, double edge) {
  return 1 / (1 + std::pow(share_of_cache * target.l2_bytes / bytes, edge));
}

double estimate_microseconds(const KernelFacts& kernel, const CallSize& call, const Target& target,
                             const Weights& weights) {
  const auto& last = *std::ranges::max_element(kernel.launches, {}, [](const auto& each) {
    return std::pair(each.launch.is_persistent, each.tally.sweeps);
  });
  const double resident = std::max(std::round(resident_blocks(kernel, last, target)), 1.0);
  SizeValues sizes;
  evaluate_sizes(
      kernel.sizes,
      {call.rows, call.width, call.side_by_side, static_cast<int>(resident) * target.sm_count,
       target.l2_bytes, 1, call.has_short_runs()},
      sizes);
  double total = 0;
  double parts = 0;
  for (const KernelFacts::OfLaunch& each : kernel.launches) {
    const auto blocks = static_cast<double>(sizes[each.launch.blocks]);
    if (blocks == 0) continue;
    if (each.tally.long_searches.count > 0) {
      total += search_microseconds(kernel, each, call, target, weights);
      continue;
    }
    if (each.tally.sweeps > 0) {
      const BlockWork work(kernel, each, call, blocks, target, weights);
      total += LaunchCost(work, target, weights).microseconds();
      parts = blocks / work.tiles_along_row;
      continue;
    }
    const double width = static_cast<double>(call.width);
    const double chunks = each.tally.merges * width / kernel.schedule.columns_per_block();
    total += weights.small_launch + weights.small_block * blocks / target.sm_count +
             weights.small_round * chunks / each.launch.threads +
             weights.chunk_part * chunks * static_cast<double>(call.rows) / target.sm_count;
    if (each.tally.totals_sums) {
      total += weights.small_round * parts / (kernel.sum_words > 0 ? 512 : 4096) +
               weights.part_byte * parts * width * kernel.sum_words * 4 / target.sm_count;
    }
  }
  return total;
}

}  // namespace rowjit
