#include "choose/candidates.hpp"

#include <algorithm>
#include <map>

#include "choose/loads.hpp"
#include "ir/philox.hpp"
#include "lower/lower.hpp"
#include "schedule/operands.hpp"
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

bool has_room(const Module& module, const Target& target) {
  return module.shared_bytes <= static_cast<std::size_t>(target.max_shared_bytes);
}

// It is for rows that are read more than once, by blocks that take one chunk each.
bool can_relay(const Program& program) {
  const std::size_t passes = find_phases(program, /*rescale=*/true, /*is_on_chip=*/false).size() +
                             (program.has_output(Extent::element) ? 1 : 0);
  return !program.has_cutoff && !program.has_totals() && passes > 1;
}

class Enumerator {
 public:
  Enumerator(const Signature& signature, const Bucket& bucket, const Target& target)
      : signature_(signature), bucket_(bucket), target_(target) {}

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
    return found_;
  }

 private:
  [[nodiscard]] bool allows(Access access) const {
    // A wide access faults unless it is aligned, and a scan needs longer runs than one pack.
    if (access == Access::direct)
      return bucket_.layout == Layout::aligned && !signature_.program->has_scan;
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
    schedule.across_rows = true;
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

  void add_relay(Schedule schedule) {
    schedule.strategy = Strategy::relay;
    if (can_relay_ && !schedule.across_rows) add(schedule);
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
        signature_.program->uses_element_index && !schedule.across_rows)
      schedule.pack = kWordsPerBlock;
    if (signature_.program->has_scan) {
      // For a scan each thread takes one run of columns. Runs of an odd number of 4-byte words
      // start in different banks of shared memory.
      const int per_word = ceil_div(pack_length(signature_), 4);
      const bool meets_banks = schedule.threads_per_row > 1 && !schedule.across_rows;
      schedule.pack = meets_banks ? (ceil_div(at_least, per_word) | 1) * per_word : at_least;
    }
    schedule.trips = ceil_div(at_least, schedule.pack);
  }

  // Adds it with each setting of the flags that make a difference to its kernel.
  void add(const Schedule& schedule) {
    if (schedule.access == Access::staged && !can_stage(schedule.strategy, bucket_)) return;
    const auto first = std::ssize(found_);
    found_.push_back(schedule);
    const auto vary = [&](bool Schedule::*flag, bool matters) {
      for (auto i = first, end = std::ssize(found_); matters && i < end; ++i)
        found_.emplace_back(Schedule(found_[i])).*flag = true;
    };
    found_.back().branch_after_loads =
        with_usual_loads(schedule, signature_, bucket_).branch_after_loads &&
        !has_several_loads(schedule);
    vary(&Schedule::dependent_launch, target_.dependent_launch);
    vary(&Schedule::keep, schedule.exchanges() ? can_keep_in_block_ : can_keep_in_warp_);
    vary(&Schedule::branch_after_loads,
         schedule.access == Access::direct && has_several_loads(schedule));
    vary(&Schedule::prefetch, can_prefetch(schedule, *signature_.program, bucket_));
  }

  [[nodiscard]] bool has_several_loads(const Schedule& schedule) const {
    return schedule.trips > 1 ||
           std::ranges::count(signature_.program->inputs, Extent::element, &Input::extent) > 1;
  }

  const Signature& signature_;
  const Bucket& bucket_;
  const Target& target_;
  bool can_relay_ = can_relay(*signature_.program);
  bool can_keep_in_warp_ =
      lower(signature_, {}, {.strategy = Strategy::warp, .keep = true}).demands.kept_values > 0;
  bool can_keep_in_block_ =
      lower(signature_, {}, {.strategy = Strategy::block, .keep = true}).demands.kept_values > 0;
  std::vector<Schedule> found_;
};

}  // namespace

std::vector<Schedule> possible_schedules(const Signature& signature, const Bucket& bucket,
                                         const Target& target) {
  return Enumerator(signature, bucket, target).list();
}

bool can_run(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
             const Target& target) {
  return (schedule.strategy != Strategy::relay || can_relay(*signature.program)) &&
         has_room(lower(signature, bucket, schedule), target);
}

bool fits(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
          const Target& target) {
  const Module module = lower(signature, bucket, schedule);
  // More registers would spill to local memory.
  return has_room(module, target) &&
         estimate_registers(signature, module) <=
             std::min(kMaxRegistersPerThread, kRegistersPerBlock / schedule.threads());
}

std::vector<Schedule> candidates(const Signature& signature, const Bucket& bucket,
                                 const Target& target) {
  return only_fitting(possible_schedules(signature, bucket, target), signature, bucket, target);
}

std::vector<Schedule> only_fitting(std::vector<Schedule> schedules, const Signature& signature,
                                   const Bucket& bucket, const Target& target) {
  // These flags take neither shared memory nor registers.
  std::map<Schedule, bool> answers;
  std::erase_if(schedules, [&](Schedule schedule) {
    schedule.dependent_launch = schedule.branch_after_loads = schedule.prefetch = false;
    const auto [answer, is_new] = answers.try_emplace(schedule);
    if (is_new) answer->second = fits(schedule, signature, bucket, target);
    return !answer->second;
  });
  return schedules;
}

bool can_stage(Strategy strategy, const Bucket& bucket) {
  // A warp's several rows are staged as one run of memory.
  if (strategy == Strategy::warp && !bucket.is_dense) return false;
  return bucket.layout <= Layout::contiguous || bucket.layout == Layout::aligned_columns;
}

bool is_legal(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
              const Target& target) {
  return std::ranges::count(possible_schedules(signature, bucket, target), schedule) > 0 &&
         fits(schedule, signature, bucket, target);
}

}  // namespace rowjit
