#include "schedule/candidates.hpp"

#include <algorithm>

#include "ir/philox.hpp"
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

// What the searches store of each element.
int search_bytes(const Signature& signature) {
  std::size_t bytes = 0;
  for (const Node& node : signature.program->nodes) {
    if (node.kind != Kind::cutoff) continue;
    for (const NodeId operand : node.operands()) {
      if (comes_in_order(*signature.program, operand)) bytes += value_bytes(signature, operand);
    }
  }
  return static_cast<int>(bytes);
}

class Enumerator {
 public:
  Enumerator(const Signature& signature, const Bucket& bucket, const Target& target)
      : signature_(signature),
        bucket_(bucket),
        target_(target),
        has_scan_(std::ranges::any_of(signature.program->nodes, &Node::is_scan)) {}

  std::vector<Schedule> list() {
    for (const Access access : {Access::direct, Access::staged, Access::scalar}) {
      if (!allows(access)) continue;
      const Schedule base{.access = access};
      if (is_columns(bucket_.layout)) {
        add_columns(base);
      } else {
        if (bucket_.has_end() && !signature_.program->has_cutoff) add_warps(base);
        if (bucket_.has_end()) add_blocks(base);
        for (const int threads : powers_of_two(64, 512)) add_splits(base, threads, 1);
      }
    }
    return legal_;
  }

 private:
  [[nodiscard]] bool allows(Access access) const {
    // A wide access faults unless it is aligned, and a scan needs longer runs than one pack.
    if (access == Access::direct) return bucket_.layout == Layout::aligned && !has_scan_;
    return access == Access::staged || !bucket_.is_dense;
  }

  void add_warps(Schedule schedule) {
    const bool is_staged = schedule.access == Access::staged;
    for (const int lanes : powers_of_two(1, kWarpLanes)) {
      for (const int threads : powers_of_two(kWarpLanes, 512)) {
        schedule.threads_per_row = lanes;
        schedule.rows_per_block = threads / lanes;
        // Turns give a thread enough to do where one row does not.
        const std::int64_t most_turns =
            is_staged && threads > lanes ? 64 * lanes / bucket_.last_width : 1;
        for (const int turns :
             powers_of_two(1, static_cast<int>(std::clamp<std::int64_t>(most_turns, 1, 16)))) {
          schedule.row_turns = turns;
          add_whole_rows(schedule);
        }
      }
    }
  }

  void add_blocks(Schedule schedule) {
    // A cluster's exchange serves one row, and sums for each column need a block to take many.
    const int most_blocks = column_sum_bytes(signature_) > 0 ? 1 : target_.max_cluster_blocks;
    for (const int threads : powers_of_two(2 * kWarpLanes, kMaxThreads)) {
      for (const int blocks : powers_of_two(1, most_blocks)) {
        schedule.strategy = blocks == 1 ? Strategy::block : Strategy::cluster;
        schedule.threads_per_row = threads;
        schedule.cluster_blocks = blocks;
        if (blocks * threads <= kMaxWarpsPerRow * kWarpLanes) add_whole_rows(schedule);
      }
    }
  }

  void add_columns(Schedule schedule) {
    schedule.strategy = Strategy::columns;
    for (const int rows : powers_of_two(kFewestRowsSideBySide, 256)) {
      // Each thread merges the partial results of all the others of its row.
      for (const int threads_per_row : powers_of_two(1, 32)) {
        schedule.rows_per_block = rows;
        schedule.threads_per_row = threads_per_row;
        if (schedule.threads() < 2 * kWarpLanes || schedule.threads() > kMaxThreads) continue;
        if (bucket_.has_end()) add_whole_rows(schedule);
        add_splits(schedule, threads_per_row, rows);
      }
    }
  }

  void add_splits(Schedule schedule, int threads_per_row, int rows) {
    schedule.strategy = Strategy::split;
    schedule.threads_per_row = threads_per_row;
    schedule.rows_per_block = rows;
    for (const int packs : powers_of_two(1, 16)) {
      set_elements(schedule, packs * pack_length(signature_));
      // A row within one chunk is the same as on chip, with more launches.
      if (schedule.columns_per_block() >= bucket_.first_width) continue;
      add(schedule);
      add_relay(schedule);
    }
  }

  // It is for rows that are read more than once, by blocks that take one chunk each.
  void add_relay(Schedule schedule) {
    const Program& program = *signature_.program;
    if (program.has_cutoff || program.has_totals() || schedule.lies_across_rows()) return;
    schedule.strategy = Strategy::relay;
    add(schedule);
  }

  // With as many elements for each thread as the bucket's widest row needs.
  void add_whole_rows(Schedule schedule) {
    std::int64_t share = bucket_.last_width;
    if (schedule.cluster_blocks > 1) {
      share = round_up<std::int64_t>(ceil_div<std::int64_t>(share, schedule.cluster_blocks),
                                     kShareMultiple);
    }
    // With half of the threads idle at every width, half as many would do the same.
    const std::int64_t per_trip = std::int64_t{schedule.threads_per_row} * schedule.cluster_blocks *
                                  (schedule.access == Access::direct ? pack_length(signature_) : 1);
    const int fewest = signature_.program->has_cutoff ? 2 * kWarpLanes : 1;
    if (schedule.threads_per_row * schedule.cluster_blocks > fewest &&
        per_trip >= 2 * bucket_.last_width)
      return;
    const std::int64_t elements = ceil_div<std::int64_t>(share, schedule.threads_per_row);
    if (elements > kMaxElementsPerThread) return;
    set_elements(schedule, static_cast<int>(elements));
    add(schedule);
  }

  void set_elements(Schedule& schedule, int at_least) const {
    schedule.pack = schedule.access == Access::direct ? pack_length(signature_) : 1;
    // Neighbouring columns share a block of random words.
    if (schedule.access == Access::staged && signature_.program->draws &&
        signature_.program->uses_element_index && !schedule.lies_across_rows())
      schedule.pack = kWordsPerBlock;
    if (has_scan_) {
      // For a scan each thread takes one run of columns. Runs of an odd number of 4-byte words
      // start in different banks of shared memory.
      const int per_word = ceil_div(pack_length(signature_), 4);
      const bool meets_banks = schedule.threads_per_row > 1 && !schedule.lies_across_rows();
      schedule.pack = meets_banks ? (ceil_div(at_least, per_word) | 1) * per_word : at_least;
    }
    schedule.trips = ceil_div(at_least, schedule.pack);
  }

  void add(Schedule schedule) {
    if (schedule.access == Access::staged && !can_stage(schedule.strategy, bucket_)) return;
    const Plan plan = make_plan(signature_, schedule);
    if (!can_run(plan, target_)) return;
    const int kept = trace_passes(*signature_.program, plan.phases, true, true).most_kept;
    for (const bool keep : {false, true}) {
      schedule.keep = keep;
      if (keep && kept == 0) continue;  // It would be the same kernel as without.
      // More would spill to local memory.
      if (estimate_registers(schedule, keep ? kept : 0) >
          std::min(kMaxRegistersPerThread, kRegistersPerBlock / schedule.threads())) {
        continue;
      }
      for (const bool dependent_launch : {false, true}) {
        schedule.dependent_launch = dependent_launch;
        if (target_.dependent_launch || !dependent_launch) legal_.push_back(schedule);
      }
    }
  }

  // What a thread holds from one pass to the next, and room for the work in hand.
  [[nodiscard]] int estimate_registers(const Schedule& schedule, int kept_values) const {
    const int real_bytes = static_cast<int>(size_of(signature_.compute));
    int bytes = kept_values * real_bytes;
    if (schedule.access == Access::direct) bytes = std::max(bytes, column_bytes(signature_));
    if (schedule.access == Access::scalar) bytes = std::max(bytes, register_bytes(signature_));
    bytes += column_sum_bytes(signature_) + search_bytes_;
    bytes += real_bytes * static_cast<int>(std::ranges::count_if(signature_.program->nodes,
                                                                 &Node::runs_backward));
    return bytes * schedule.elements_per_thread() / 4 + 8 * real_bytes;
  }

  const Signature& signature_;
  const Bucket& bucket_;
  const Target& target_;
  bool has_scan_;
  int search_bytes_ = search_bytes(signature_);
  std::vector<Schedule> legal_;
};

}  // namespace

std::vector<Schedule> candidates(const Signature& signature, const Bucket& bucket,
                                 const Target& target) {
  return Enumerator(signature, bucket, target).list();
}

bool can_stage(Strategy strategy, const Bucket& bucket) {
  // A warp's several rows are staged as one run of memory.
  if (strategy == Strategy::warp && !bucket.is_dense) return false;
  return bucket.layout <= Layout::contiguous || bucket.layout == Layout::aligned_columns;
}

bool can_run(const Plan& plan, const Target& target) {
  return plan.shared_bytes <= static_cast<std::size_t>(target.max_shared_bytes) &&
         (plan.legs.empty() || plan.legs.size() > 2);
}

bool is_legal(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
              const Target& target) {
  return std::ranges::count(candidates(signature, bucket, target), schedule) > 0;
}

}  // namespace rowjit
