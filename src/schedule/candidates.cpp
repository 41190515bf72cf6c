#include "schedule/candidates.hpp"

#include <algorithm>

#include "schedule/operands.hpp"
#include "schedule/plan.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kRegistersPerBlock = 65536;
constexpr int kMaxRegistersPerThread = 255;

// Loops are unrolled, and past this the time to compile them grows faster than anything gained.
constexpr int kMaxElementsPerThread = 128;

// Each lane merges one in 32 of the warps' partial results, from registers.
constexpr int kMaxWarpsPerRow = 256;

std::vector<int> powers_of_two(int first, int last) {
  std::vector<int> values;
  for (int value = first; value <= last; value *= 2) values.push_back(value);
  return values;
}

// Appends the schedule with as many trips as the bucket's widest row needs.
void add_on_chip(Schedule schedule, const Bucket& bucket, std::vector<Schedule>& list) {
  std::int64_t share = bucket.last_width;
  if (schedule.cluster_blocks > 1) {
    share = round_up<std::int64_t>(ceil_div<std::int64_t>(share, schedule.cluster_blocks),
                                   kShareMultiple);
  }
  const std::int64_t per_trip = std::int64_t{schedule.threads_per_row} * schedule.pack;
  // With half of the threads idle at every width, half as many would do the same.
  const bool is_half_idle = per_trip * schedule.cluster_blocks >= 2 * bucket.last_width;
  if (schedule.threads_per_row > 1 && is_half_idle) return;
  schedule.trips = static_cast<int>(ceil_div(share, per_trip));
  if (schedule.elements_per_thread() <= kMaxElementsPerThread) list.push_back(schedule);
}

void add_on_chip_shapes(Schedule schedule, const Bucket& bucket, const Target& target,
                        std::vector<Schedule>& list) {
  for (const int threads_per_row : powers_of_two(1, kMaxThreads)) {
    schedule.threads_per_row = threads_per_row;
    if (threads_per_row <= kWarpLanes) {
      schedule.strategy = Strategy::warp;
      for (const int threads : powers_of_two(kWarpLanes, 512)) {
        schedule.rows_per_block = threads / threads_per_row;
        add_on_chip(schedule, bucket, list);
      }
      continue;
    }
    schedule.rows_per_block = 1;
    for (const int blocks : powers_of_two(1, target.max_cluster_blocks)) {
      schedule.strategy = blocks == 1 ? Strategy::block : Strategy::cluster;
      schedule.cluster_blocks = blocks;
      if (blocks * threads_per_row <= kMaxWarpsPerRow * kWarpLanes) {
        add_on_chip(schedule, bucket, list);
      }
    }
  }
}

void add_split_shapes(Schedule schedule, int pack_length, const Bucket& bucket,
                      std::vector<Schedule>& list) {
  schedule.strategy = Strategy::split;
  for (const int threads : powers_of_two(64, 512)) {
    for (const int packs : powers_of_two(1, 8)) {
      schedule.threads_per_row = threads;
      schedule.trips = packs * pack_length / schedule.pack;
      // A row within one chunk is the block strategy, with more launches.
      if (schedule.columns_per_block() < bucket.first_width) list.push_back(schedule);
    }
  }
}

// What a thread holds from one pass to the next, and room for the work in hand.
int estimate_registers(const Signature& signature, const Plan& plan, std::size_t kept_values) {
  const Schedule& schedule = plan.schedule;
  const int real_words = static_cast<int>(size_of(signature.compute)) / 4;
  int held = static_cast<int>(kept_values) * real_words * schedule.elements_per_thread();
  if (schedule.access == Access::direct) {
    held = std::max(held, column_bytes(signature) * schedule.elements_per_thread() / 4);
  }
  return held + 32 * real_words;
}

bool fits(const Signature& signature, const Schedule& schedule, const Target& target) {
  const Plan plan = make_plan(signature, schedule);
  if (plan.shared_bytes > static_cast<std::size_t>(target.max_shared_bytes)) return false;
  std::size_t kept_values = 0;
  if (schedule.keep) {
    kept_values = trace_passes(*signature.program, plan.phases, true).reused.size();
    if (kept_values == 0) return false;  // It would be the same kernel as without.
  }
  // More would spill to local memory.
  return estimate_registers(signature, plan, kept_values) <=
         std::min(kMaxRegistersPerThread, kRegistersPerBlock / schedule.threads());
}

}  // namespace

std::vector<Schedule> candidates(const Signature& signature, const Bucket& bucket,
                                 const Target& target) {
  std::vector<Schedule> shapes;
  for (const Access access : {Access::direct, Access::staged}) {
    // A wide access faults unless it is aligned.
    if (access == Access::direct && bucket.layout != Layout::aligned) continue;
    const Schedule base{.access = access,
                        .pack = access == Access::direct ? pack_length(signature) : 1};
    if (bucket.has_end()) add_on_chip_shapes(base, bucket, target, shapes);
    add_split_shapes(base, pack_length(signature), bucket, shapes);
  }

  std::vector<Schedule> legal;
  for (Schedule schedule : shapes) {
    for (const bool keep : {false, true}) {
      schedule.keep = keep;
      if (!fits(signature, schedule, target)) continue;
      for (const bool dependent_launch : {false, true}) {
        schedule.dependent_launch = dependent_launch;
        if (target.dependent_launch || !dependent_launch) legal.push_back(schedule);
      }
    }
  }
  return legal;
}

}  // namespace rowjit
