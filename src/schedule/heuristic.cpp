#include "schedule/heuristic.hpp"

#include <algorithm>
#include <cmath>

#include "schedule/candidates.hpp"
#include "schedule/operands.hpp"
#include "support/error.hpp"

// A schedule's cost is a sum of penalties, most of them for each doubling past a good range. The
// ranges and weights were fitted to timings of the candidates on an H100.

namespace rowjit {
namespace {

constexpr double kKiB = 1024;

double doublings_above(double value, double limit) {
  return std::max(std::log2(value / limit), 0.0);
}
double halvings_below(double value, double limit) { return doublings_above(limit, value); }

// Many rows: keep the memory busy.
double throughput_cost(const Signature& signature, const Schedule& schedule) {
  const double elements = schedule.elements_per_thread();
  const double thread_bytes = elements * column_bytes(signature);
  const double block_bytes = thread_bytes * schedule.threads();
  const bool is_staged = schedule.access == Access::staged;

  // Enough bytes in flight for each thread to pay for its set-up and its exchanges, and blocks
  // small enough that several share an SM, so that one loads while another computes.
  double cost = 2 * halvings_below(thread_bytes, 40) + 0.5 * doublings_above(thread_bytes, 64);
  cost += 0.9 * doublings_above(schedule.threads(), 256);
  cost += 0.2 * halvings_below(schedule.threads(), 128);
  cost += halvings_below(block_bytes, 8 * kKiB) + doublings_above(block_bytes, 32 * kKiB);

  // Keeping values saves arithmetic until the registers crowd out other blocks.
  cost += schedule.keep ? 2 * doublings_above(elements, 48) : 0.2;
  if (is_staged) cost += 0.5;

  if (schedule.strategy == Strategy::warp && is_staged) {
    // Rows that share a warp can meet in a bank of shared memory.
    cost += 0.1 * halvings_below(schedule.threads_per_row, kWarpLanes);
  }
  if (schedule.strategy == Strategy::cluster) {
    // The GPU starts blocks of clusters more slowly than others, and each warp merges the results
    // of all the warps.
    cost += 0.55 + 4 * halvings_below(block_bytes, 16 * kKiB);
    cost += 0.3 * doublings_above(schedule.threads() * schedule.cluster_blocks, 2048);
    // Its blocks also wait for each other, so it takes more rows in flight to cover the wait, and
    // registers hold fewer than shared memory does. With 16-bit elements they hold too few.
    const bool widens = pack_length(signature) * size_of(signature.compute) > kPackBytes;
    if (schedule.keep || !is_staged) cost += widens ? 3 : 2 * doublings_above(elements, 32);
  }
  return cost;
}

// Few rows: keep the chain of dependent steps short.
double latency_cost(const Signature& signature, const Schedule& schedule) {
  const double elements = schedule.elements_per_thread();
  const double ideal_threads = schedule.strategy == Strategy::warp ? 128 : 256;
  double cost = 0.1 * doublings_above(elements, 1) + 0.6 * doublings_above(elements, 8);
  cost += 0.4 * doublings_above(schedule.threads(), ideal_threads);
  cost += 0.2 * halvings_below(schedule.threads(), 128);
  cost += 0.05 * halvings_below(elements, pack_length(signature));
  if (!schedule.keep) cost += 0.1;
  if (schedule.access == Access::staged) cost += 2;
  if (schedule.strategy != Strategy::warp) cost += 0.6;
  if (schedule.strategy == Strategy::cluster) {
    cost += 0.8 + 0.5 * doublings_above(schedule.threads() * schedule.cluster_blocks, 2048);
  }
  return cost;
}

double cost_of(const Signature& signature, const Bucket& bucket, const Schedule& schedule) {
  double cost =
      bucket.few_rows ? latency_cost(signature, schedule) : throughput_cost(signature, schedule);
  if (schedule.strategy == Strategy::split) cost += 10;  // It reads the row more than once.
  if (!schedule.dependent_launch) cost += 1;
  return cost;
}

}  // namespace

Schedule choose_schedule(const Signature& signature, const Bucket& bucket, const Target& target) {
  const std::vector<Schedule> legal = candidates(signature, bucket, target);
  if (legal.empty()) {
    fail_input("{} has too many reductions for the shared memory of {}", signature.program->name,
               target.arch_name());
  }
  return *std::ranges::min_element(
      legal, {}, [&](const Schedule& schedule) { return cost_of(signature, bucket, schedule); });
}

}  // namespace rowjit
