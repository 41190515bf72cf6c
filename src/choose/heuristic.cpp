#include "choose/heuristic.hpp"

#include <algorithm>
#include <cmath>

#include "choose/candidates.hpp"
#include "choose/loads.hpp"
#include "lower/lower.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"
#include "support/error.hpp"

// A schedule's cost is a sum of penalties, most of them for each doubling past a good range. The
// ranges and weights were fitted to timings of the candidates on an H100.

namespace rowjit {
namespace {

double doublings_above(double value, double limit) {
  return std::max(std::log2(value / limit), 0.0);
}
double halvings_below(double value, double limit) { return doublings_above(limit, value); }

// What the heuristic knows of a program.
struct Work {
  double column_bytes = 0;
  double pack_length = 0;
  bool widens = false;     // Whether its elements take less room stored than in the compute type.
  double kept_words = 0;   // The registers that keeping values takes for each element.
  double sum_words = 0;    // And those of its sums across rows.
  double bytes_moved = 0;  // For each element.
  double recomputing = 0;  // The cost of not keeping them.
  double row_cost = 0;  // About how many instructions a thread spends on the whole row in a phase.
  bool searches = false;
  bool writes_elements = false;
  bool has_column_inputs = false;
  bool has_several_phases = false;

  // Whether its threads have little time to spare while they wait for memory.
  [[nodiscard]] bool is_busy() const { return recomputing > 0 || bytes_moved < 4 || row_cost > 90; }
};

Work work_of(const Signature& signature) {
  const Program& program = *signature.program;
  const std::vector<Phase> phases = find_phases(program, /*rescale=*/true);
  const auto demands_of_block = [&](bool keep) {
    return lower(signature, {}, {.strategy = Strategy::block, .keep = keep}).demands;
  };
  const Demands kept = demands_of_block(true);
  double bytes_moved = 0;
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    if (program.is_tiled(i)) bytes_moved += static_cast<double>(size_of(signature.dtypes[i]));
  }
  const bool writes_elements = program.has_output(Extent::element);
  // Past this many instructions for each byte, arithmetic sets the speed and not memory.
  const auto arithmetic_cost = [&](const Demands& passes) {
    return 5 * doublings_above(passes.instructions / bytes_moved, writes_elements ? 7.5 : 5);
  };
  double row_cost = 0;
  for (const Node& node : program.nodes) {
    if (node.level == Level::row) row_cost += node.is_reduction() ? 15 : facts_of(node.kind).cost;
  }
  const auto real_bytes = static_cast<double>(size_of(signature.compute));
  return {.column_bytes = static_cast<double>(column_bytes(signature)),
          .pack_length = static_cast<double>(pack_length(signature)),
          .widens = pack_length(signature) * real_bytes > kPackBytes,
          .kept_words = kept.kept_values * real_bytes / 4 + (kept.keeps_integers ? 1 : 0),
          .sum_words = column_sum_bytes(signature) / 4.0,
          .bytes_moved = bytes_moved,
          .recomputing = arithmetic_cost(demands_of_block(false)) - arithmetic_cost(kept),
          .row_cost = row_cost / static_cast<double>(std::max<std::size_t>(phases.size(), 1)),
          .searches = program.has_cutoff,
          .writes_elements = writes_elements,
          .has_column_inputs = program.has_input(Extent::column),
          .has_several_phases = phases.size() > 1};
}

// What it costs that a warp holds whole rows, and perhaps several.
double shared_warp_cost(const Work& work, const Bucket& bucket, const Schedule& schedule) {
  const int lanes = schedule.threads_per_row;
  const double elements = schedule.elements_per_thread();
  // Each row costs its shuffles, however few elements a lane has of it.
  double cost = lanes > 1 && work.is_busy() ? halvings_below(elements, 40) : 0;
  // A longer row is done sooner by two warps, which counts where the rows fit the L2 cache.
  if (lanes >= kWarpLanes / 2 && !work.is_busy()) cost += 2 * doublings_above(elements, 48);
  if (schedule.access == Access::direct) {
    // With so few lanes a trip takes only a part of each sector of memory that it touches.
    if (lanes < 4 && schedule.trips > 1) cost += 6;
    if (lanes == 4 && schedule.trips > 2 && work.writes_elements) cost += 1.5;
    cost += 0.2 * doublings_above(schedule.threads(), 256);
  } else if (schedule.access == Access::staged) {
    if (lanes > 1) cost += 0.3 * halvings_below(elements, 8);
    // Rows can meet in a bank of shared memory: the more so the more lanes they have and the more
    // of them there are, and always if they are whole packs.
    cost += 0.4 * std::min(std::log2(lanes), halvings_below(lanes, kWarpLanes));
    if (bucket.layout == Layout::aligned) cost += 2 + 2 * halvings_below(lanes, 16);
  }
  return cost;
}

// Many rows: keep the memory busy.
double throughput_cost(const Work& work, const Bucket& bucket, const Schedule& schedule) {
  const double elements = schedule.elements_per_thread();
  const double thread_bytes = elements * schedule.row_turns * work.column_bytes;
  const double block_bytes = thread_bytes * schedule.threads();
  const bool is_staged = schedule.access == Access::staged;

  // Enough bytes in flight for each thread to pay for its set-up and its exchanges, and blocks
  // small enough that several share an SM, so that one loads while another computes.
  double cost = 2 * halvings_below(thread_bytes, 40) + 0.5 * doublings_above(thread_bytes, 64);
  cost += 0.9 * doublings_above(schedule.threads(), 256);
  cost += 0.2 * halvings_below(schedule.threads(), 128);
  cost += halvings_below(block_bytes, 8 * kKiB) + doublings_above(block_bytes, 32 * kKiB);

  // Keeping values saves arithmetic until the registers crowd out other blocks.
  cost += schedule.keep ? 2 * doublings_above(elements * work.kept_words, 48) : 0.2;
  cost += 2 * doublings_above(elements * work.sum_words, 32);
  // Each warp with rows of its own leaves a part of every sum. One sum leaves room for enough
  // blocks if nothing else is kept.
  if (work.sum_words > 0 && schedule.strategy == Strategy::warp) cost += 1.5;
  if (work.sum_words == 1 && schedule.keep) cost += 0.3;
  // Each further exchange is a wait that it takes more rows in flight to cover.
  if (schedule.keep && work.widens && work.has_several_phases) cost += 0.3;
  // A staged row meets its weights one element at a time.
  if (is_staged) cost += work.has_column_inputs ? 4 : 0.5;
  if (schedule.access == Access::scalar) cost += 2 + doublings_above(elements, 32);
  cost += 0.1 * doublings_above(schedule.row_turns, 1);

  if (schedule.strategy == Strategy::warp) cost += shared_warp_cost(work, bucket, schedule);
  if (schedule.strategy == Strategy::cluster) {
    // The GPU starts blocks of clusters more slowly than others, and each warp merges the results
    // of all the warps.
    cost += 0.55 +
            4 * halvings_below(block_bytes, (work.widens ? (work.is_busy() ? 14 : 12) : 16) * kKiB);
    cost += 0.3 * doublings_above(schedule.threads() * schedule.cluster_blocks, 2048);
    // Its blocks also wait for each other, so it takes more rows in flight to cover the wait, and
    // registers hold fewer than shared memory does. With 16-bit elements they hold too few.
    const bool waits = work.writes_elements || work.recomputing == 0;
    if (waits && (schedule.keep || !is_staged))
      cost += work.widens ? 3 : 2 * doublings_above(elements, 32);
    // With no time to spare for arithmetic, that of the exchange must be spread over more elements.
    if (work.is_busy()) cost += 2.5 * halvings_below(elements, 48);
    if (work.is_busy() && work.widens) cost += 0.1 * doublings_above(schedule.threads(), 128);
    if (schedule.cluster_blocks > 8) cost += 4 * halvings_below(block_bytes, 16 * kKiB);
  }
  return cost;
}

// Few rows: keep the chain of dependent steps short.
double latency_cost(const Work& work, const Schedule& schedule) {
  const double elements = schedule.elements_per_thread();
  const double ideal_threads = schedule.strategy == Strategy::warp ? 128 : 256;
  double cost = 0.1 * doublings_above(elements, 1) + 0.3 * doublings_above(elements, 8);
  cost += 0.3 * doublings_above(elements, work.widens ? 16 : 8);
  cost += 0.4 * doublings_above(schedule.threads(), ideal_threads);
  cost += 0.4 * doublings_above(schedule.threads(), 512);
  cost += 0.2 * halvings_below(schedule.threads(), 128);
  cost += 0.05 * halvings_below(elements, work.pack_length);
  if (!schedule.keep) cost += 0.1;
  if (schedule.access != Access::direct) cost += 2;
  cost += doublings_above(schedule.row_turns, 1);
  if (schedule.strategy != Strategy::warp) cost += 0.6;
  if (schedule.strategy == Strategy::cluster) {
    cost += 0.8 + 0.5 * doublings_above(schedule.threads() * schedule.cluster_blocks, 2048);
    // A large cluster is slow to place, and is not worth that for so little work a thread.
    cost +=
        doublings_above(schedule.cluster_blocks, 4) * (0.05 + 0.7 * halvings_below(elements, 16));
  }
  return cost;
}

// Rows side by side: the more of them a block takes, the longer are its runs of memory.
double columns_cost(const Work& work, const Bucket& bucket, const Schedule& schedule) {
  const double run_bytes = schedule.rows_per_block * kPackBytes / work.pack_length;
  double cost = throughput_cost(work, bucket, schedule) + 0.7 * halvings_below(run_bytes, 128);
  cost += 2 * halvings_below(run_bytes, 64);
  // Each chunk of each row leaves a partial result.
  if (schedule.strategy == Strategy::split)
    cost += halvings_below(schedule.columns_per_block(), 128);
  cost += 0.1 * doublings_above(schedule.threads_per_row, 1);
  // A wide tile would be mostly empty.
  if (bucket.few_rows) cost += 2 * doublings_above(schedule.rows_per_block, 32);
  return cost;
}

// Against a split. Its later passes hit the cache, but each block waits for a ticket and a count.
double relay_cost(const Work& work, const Bucket& bucket, const Schedule& schedule) {
  if (bucket.few_rows) return 5;
  return 2 * halvings_below(schedule.columns_per_block() * work.column_bytes, 32 * kKiB) - 2;
}

double cost_of(const Work& work, const Bucket& bucket, const Schedule& schedule) {
  double cost = schedule.dependent_launch ? 0 : 1;
  if (schedule.strategy == Strategy::flat)
    return cost + std::abs(std::log2(schedule.threads() / 256.0)) + schedule.trips;
  const bool is_unmeasured =
      schedule.strategy == Strategy::stream || schedule.strategy == Strategy::chain ||
      (schedule.strategy == Strategy::cluster && work.sum_words > 0) ||
      schedule.loads != Loads::usual || schedule.fewest_rounds != kUsualRounds ||
      (schedule.across_rows && !is_columns(bucket.layout)) ||
      (schedule.takes_chunks() && !schedule.across_rows && schedule.rows_per_block > 1) ||
      (schedule.access == Access::staged &&
       (bucket.layout == Layout::columns ||
        (schedule.strategy == Strategy::warp && !bucket.is_dense)));
  if (is_unmeasured) cost += 100;
  if (!schedule.keep) cost += work.recomputing;
  if (schedule.takes_chunks()) cost += work.searches ? 30 : 10;  // It reads the row more than once.
  // A search waits for each element's atomic addition, and only more threads can cover that: those
  // of the row if there are few rows, and else those of other blocks, for which registers must be
  // left.
  if (work.searches && bucket.few_rows)
    cost += 2 * doublings_above(schedule.elements_per_thread(), 20);
  if (work.searches && !bucket.few_rows)
    cost += (schedule.keep ? work.recomputing + 2 : 0) +
            2 * doublings_above(schedule.elements_per_thread(), 36);
  if (is_columns(bucket.layout)) return cost + columns_cost(work, bucket, schedule);
  if (schedule.strategy == Strategy::relay) cost += relay_cost(work, bucket, schedule);
  return cost + (bucket.few_rows && bucket.has_end() ? latency_cost(work, schedule)
                                                     : throughput_cost(work, bucket, schedule));
}

std::vector<Schedule> ranked_possible_schedules(const Signature& signature, const Bucket& bucket,
                                                const Target& target) {
  const Work work = work_of(signature);
  std::vector<std::pair<double, Schedule>> costed;
  for (const Schedule& schedule : possible_schedules(signature, bucket, target)) {
    // Enough that the tuner tries other flags on only the best few.
    const bool is_usual = with_usual_loads(schedule, signature, bucket) == schedule;
    costed.emplace_back(cost_of(work, bucket, schedule) + (is_usual ? 0 : 0.75), schedule);
  }
  std::ranges::stable_sort(costed, {}, &std::pair<double, Schedule>::first);
  std::vector<Schedule> ranked;
  ranked.reserve(costed.size());
  for (const auto& [cost, schedule] : costed) ranked.push_back(schedule);
  return ranked;
}

}  // namespace

std::vector<Schedule> ranked_schedules(const Signature& signature, const Bucket& bucket,
                                       const Target& target) {
  return only_fitting(ranked_possible_schedules(signature, bucket, target), signature, bucket,
                      target);
}

Schedule choose_schedule(const Signature& signature, const Bucket& bucket, const Target& target) {
  for (const Schedule& schedule : ranked_possible_schedules(signature, bucket, target)) {
    if (fits(schedule, signature, bucket, target)) return schedule;
  }
  fail_input("{} has too many reductions for the shared memory of {}", signature.program->name,
             target.arch_name());
}

}  // namespace rowjit
