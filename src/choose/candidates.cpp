#include "choose/candidates.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "choose/code_size.hpp"
#include "choose/flags.hpp"
#include "ir/philox.hpp"
#include "lower/long_searches.hpp"
#include "lower/lower.hpp"
#include "lower/picks.hpp"
#include "lower/trace.hpp"
#include "schedule/column_groups.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr int kMaxThreads = 1024;

// Loops are unrolled, and past this the time to compile them grows faster than anything gained.
constexpr int kMaxElementsPerThread = 128;

// Each lane merges one in 32 of the warps' partial results, from registers.
constexpr int kMaxWarpsPerRow = 256;

// A thread adds the sums of its chunks one after another, and with more their error would pass the
// bound of a sum.
constexpr int kMostStreamedChunks = 128;

// What a lane of a search can have under way in the registers that it gets.
constexpr int kMostBytesOfPiece = 192;

std::vector<int> powers_of_two(int first, int last) {
  std::vector<int> values;
  for (int value = first; value <= last; value *= 2) values.push_back(value);
  return values;
}

bool has_room(const Module& module, const Target& target) {
  return std::ranges::all_of(module.launches, [&](const Launch& launch) {
    return launch.shared_bytes <= static_cast<std::size_t>(target.max_shared_bytes);
  });
}

// It is for rows that are read more than once, by blocks that take one chunk each. Tuning records
// may also have it for an argmax, which once took two passes.
bool can_relay(const Program& program) {
  std::size_t passes = program.stores_along_rows() ? 1 : 0;
  for (const Phase& phase : find_phases(program, /*rescale=*/true, Residence::in_chunks))
    passes += phase.places.empty() ? 1 : 2;
  return !program.searches() && !program.has_totals() && passes > 1;
}

// It is for a program whose only work along the row is one scan.
bool can_chain(const Program& program) {
  const auto along_row = [](const Node& node) { return node.is_reduction() || node.is_scan(); };
  return program.has_scan && !program.has_picks && !program.has_totals() &&
         std::ranges::count_if(program.nodes, along_row) == 1;
}

// Sums for each column need their registers.
bool can_stream(const Signature& signature) {
  const Program& program = *signature.program;
  return !program.is_elementwise && !program.has_output(Extent::column) &&
         column_sum_bytes(signature) == 0 && can_stream_phases(program);
}

// A warp sorts only short lists, and each of its rows has its own shared memory.
bool suits_picks(const Program& program, const Schedule& schedule) {
  if (!program.has_picks || schedule.strategy == Strategy::split ||
      schedule.strategy == Strategy::stream)
    return true;
  return schedule.strategy == Strategy::warp && schedule.row_turns == 1 &&
         std::ranges::none_of(program.nodes, [&](const Node& node) {
           return node.kind == Kind::top_k && program.most_of(node.picks) > kMostPicksOfWarp;
         });
}

bool suits_staging(const Program& program) { return !program.has_tables && !program.has_pairs; }

// A search gives each warp its own pieces of the row.
bool suits_search(const Schedule& stream) {
  return stream.access != Access::staged && !stream.across_rows &&
         std::has_single_bit(static_cast<unsigned>(stream.pack));
}

class Enumerator {
 public:
  Enumerator(const Signature& signature, const Bucket& bucket, const Target& target)
      : signature_(signature), bucket_(bucket), target_(target) {}

  std::vector<Schedule> shapes() {
    const Program& program = *signature_.program;
    if (is_flat(program, bucket_)) {
      add_flats({.access = bucket_.layout == Layout::aligned ? Access::direct : Access::shifted});
      add_thin_splits();
      return found_;
    }
    for (const Access access : {Access::direct, Access::staged, Access::scalar}) {
      if (!allows(access)) continue;
      const Schedule base{.access = access};
      if (bucket_.has_rows_side_by_side()) add_columns(base);
      if (is_columns(bucket_.layout)) continue;
      if (bucket_.has_end() && !program.has_cutoff) add_warps(base);
      if (bucket_.has_end()) add_blocks(base);
      for (const int threads : powers_of_two(64, 512)) add_splits(base, threads, 1);
      // Rows that are only added to each other can share a block, which then leaves one part.
      for (const int lanes :
           powers_of_two(8, program.is_elementwise && program.has_totals() ? kWarpLanes : 0)) {
        for (const int threads : {256, 1024}) add_splits(base, lanes, threads / lanes);
      }
      for (const Schedule& team : teams(access)) add_streams(team);
    }
    for (const Access access : {Access::direct, Access::scalar}) {
      for (const Schedule& team : teams(access)) add_searching_streams(team);
    }
    add_thin_splits();
    return found_;
  }

 private:
  // The blocks and the clusters that may stream a row.
  [[nodiscard]] std::vector<Schedule> teams(Access access) const {
    std::vector<Schedule> all;
    for (const int threads : powers_of_two(64, kMaxThreads)) {
      for (const int blocks : powers_of_two(1, target_.max_cluster_blocks)) {
        if (can_stream_ && blocks * threads <= kMaxWarpsPerRow * kWarpLanes)
          all.push_back({.access = access, .threads_per_row = threads, .cluster_blocks = blocks});
      }
    }
    return all;
  }

  [[nodiscard]] bool allows(Access access) const {
    // A wide access faults unless it is aligned. A scan then has only one pack for each thread,
    // which pays only for short rows that cannot be staged together.
    if (access == Access::direct) {
      const bool suits_scan =
          !bucket_.is_dense && bucket_.last_width <= kWarpLanes * pack_length(signature_);
      return bucket_.has_whole_packs() && (suits_scan || !signature_.program->has_scan);
    }
    if (!suits_staging(*signature_.program)) return access == Access::scalar;
    return access == Access::staged || !bucket_.is_dense;
  }

  void add_flats(Schedule schedule) {
    schedule.strategy = Strategy::flat;
    const bool has_groups = signature_.program->has_groups();
    for (const int lanes : has_groups ? std::vector{8, 16, 32} : std::vector{1, 8, 32}) {
      for (const int threads : powers_of_two(128, 512)) {
        schedule.threads_per_row = lanes;
        schedule.rows_per_block = threads / lanes;
        // With one trip the lanes change nothing unless they share a group, and a lone lane's trips
        // would split sectors.
        const std::vector<int> usual = lanes == 1 ? std::vector{1} : std::vector{2, 4};
        for (const int trips : has_groups ? powers_of_two(1, 8) : usual) {
          set_elements(schedule, trips * pack_length(signature_));
          add(schedule);
        }
      }
    }
  }

  void add_streams(Schedule schedule) {
    if (!can_stream_ || signature_.program->searches_in_stream()) return;
    schedule.strategy = Strategy::stream;
    for (const int packs : powers_of_two(1, 8)) {
      set_elements(schedule, packs * pack_length(signature_));
      const std::int64_t step =
          std::int64_t{schedule.columns_per_block()} * schedule.cluster_blocks;
      if (step < bucket_.first_width && bucket_.last_width / step <= kMostStreamedChunks)
        add(schedule);
    }
  }

  void add_searching_streams(Schedule schedule) {
    const Program& program = *signature_.program;
    if (!program.searches_in_stream() ||
        (schedule.access == Access::direct) != bucket_.has_whole_packs())
      return;
    schedule.strategy = Strategy::stream;
    schedule.pack = schedule.access == Access::direct ? pack_length(signature_) : 1;
    if (program.has_groups() && !schedule.moves_packs())
      schedule.pack = pack_for_groups(program, schedule);
    const std::int64_t threads = std::int64_t{schedule.threads_per_row} * schedule.cluster_blocks;
    const int fewest = std::max(schedule.pack, 4);
    const int most =
        std::clamp(kMostBytesOfPiece / std::max(register_bytes(signature_), 4), fewest, 32);
    for (const int elements : powers_of_two(fewest, most)) {
      schedule.trips = elements / schedule.pack;
      const bool is_smallest = threads == 64 && elements == fewest;
      if ((is_smallest || threads * elements / 2 < bucket_.last_width) &&
          (!has_streamed_sums_ ||
           bucket_.last_width / (threads * elements) <= kMostStreamedChunks) &&
          suits_search(schedule) && suits_groups(program, schedule))
        found_.push_back(schedule);
    }
  }

  void add_warps(Schedule schedule) {
    const bool is_staged = schedule.access == Access::staged;
    // Fewer lanes would spend longer on the ends of a padded row than staging saves, unless it
    // lets them share their random words.
    const int fewest = is_staged && !bucket_.is_dense && !signature_.program->draws ? 8 : 1;
    for (const int lanes : powers_of_two(fewest, kWarpLanes)) {
      for (const int threads : powers_of_two(kWarpLanes, 512)) {
        schedule.threads_per_row = lanes;
        schedule.rows_per_block = threads / lanes;
        // Turns give a thread enough to do where one row does not.
        const std::int64_t most_turns =
            is_staged && bucket_.is_dense && threads > lanes ? 64 * lanes / bucket_.last_width : 1;
        for (const int turns :
             powers_of_two(1, static_cast<int>(std::clamp<std::int64_t>(most_turns, 1, 16)))) {
          schedule.row_turns = turns;
          add_whole_rows(schedule);
        }
      }
    }
  }

  void add_blocks(Schedule schedule) {
    // For sums for each column a cluster takes row after row, which only its plain exchange can do.
    const Program& program = *signature_.program;
    const bool can_cluster =
        column_sum_bytes(signature_) == 0 || !(program.has_cutoff || program.is_elementwise);
    const int most_blocks = can_cluster ? target_.max_cluster_blocks : 1;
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
    std::vector<int> counts = powers_of_two(kFewestRowsSideBySide, 256);
    if (const auto most = bucket_.most_side_by_side()) counts = {*most};
    if (bucket_.arrangement == Arrangement::groups) counts = powers_of_two(kFewestGroups, 16);
    for (const int rows : counts) {
      // Each warp merges the partial results of all the threads of its rows.
      for (const int threads_per_row : powers_of_two(1, std::max(32, 512 / rows))) {
        schedule.rows_per_block = rows;
        schedule.threads_per_row = threads_per_row;
        if (schedule.threads() < 2 * kWarpLanes || schedule.threads() > kMaxThreads) continue;
        if (bucket_.has_end()) add_whole_rows(schedule);
        add_splits(schedule, threads_per_row, rows);
        add_streams(schedule);
        add_clusters_across_rows(schedule);
      }
    }
  }

  void add_clusters_across_rows(Schedule schedule) {
    const Program& program = *signature_.program;
    if (program.has_scan || program.is_elementwise || !bucket_.has_end() ||
        schedule.threads() < 128 || schedule.threads() > 512)
      return;
    schedule.strategy = Strategy::cluster;
    for (const int blocks : powers_of_two(2, target_.max_cluster_blocks)) {
      // With less, a thread would spend its time on the exchanges.
      if (bucket_.last_width < std::int64_t{8} * blocks * schedule.threads_per_row) break;
      schedule.cluster_blocks = blocks;
      add_whole_rows(schedule);
      add_streams(schedule);
    }
  }

  void add_splits(Schedule schedule, int threads_per_row, int rows) {
    schedule.strategy = Strategy::split;
    schedule.threads_per_row = threads_per_row;
    schedule.rows_per_block = rows;
    const Program& program = *signature_.program;
    for (const int packs : powers_of_two(1, 16)) {
      set_elements(schedule, packs * pack_length(signature_));
      // A row within one chunk is the same as on chip, with more launches. But only a split takes
      // every size of group, and all picks.
      if (schedule.columns_per_block() >= bucket_.first_width &&
          (packs > 1 || (program.group_reductions.empty() && !program.has_picks)))
        continue;
      add(schedule);
      add_single_launches(schedule);
    }
    // A thread that holds a whole large group may not have the registers, and the workspace has
    // room.
    if (schedule.across_rows && !program.group_reductions.empty() && schedule.pack > kWarpLanes) {
      schedule.pack = 4;
      schedule.trips = 2;
      add(schedule);
    }
  }

  // For programs so long that a thread can afford less than a pack.
  void add_thin_splits() {
    if (!is_long(*signature_.program)) return;
    Schedule schedule{.strategy = Strategy::split, .access = Access::scalar};
    for (const int threads : powers_of_two(64, 256)) {
      schedule.threads_per_row = threads;
      for (int elements = 1; elements < pack_length(signature_); elements *= 2) {
        set_elements(schedule, elements);
        if (std::ranges::count(found_, schedule) == 0) add(schedule);
      }
    }
  }

  void add_single_launches(Schedule schedule) {
    schedule.strategy = Strategy::relay;
    if (can_relay_ && !schedule.across_rows) add(schedule);
    schedule.strategy = Strategy::chain;
    if (can_chain_ && !schedule.across_rows) add(schedule);
  }

  // With as many elements for each thread as the bucket's widest row needs.
  void add_whole_rows(Schedule schedule) {
    std::int64_t share = bucket_.last_width;
    set_elements(schedule, 1);
    if (schedule.cluster_blocks > 1) {
      share = round_up<std::int64_t>(ceil_div<std::int64_t>(share, schedule.cluster_blocks),
                                     share_multiple(*signature_.program, schedule));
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
    add_longer_packs(schedule, static_cast<int>(elements));
  }

  // A row may start within a block of random words, and then each pack needs one more block. So
  // packs may be longer. An odd number of blocks spreads them over the banks of shared memory.
  void add_longer_packs(Schedule schedule, int elements) {
    const Program& program = *signature_.program;
    if (!draws_within_blocks(program, bucket_, schedule) || program.has_scan ||
        program.has_groups() || program.searches())
      return;
    for (const int blocks : {3, 5}) {
      schedule.pack = blocks * kWordsPerBlock;
      schedule.trips = ceil_div(elements, schedule.pack);
      if (schedule.trips > 1 && schedule.elements_per_thread() <= kMaxElementsPerThread)
        add(schedule);
    }
  }

  void set_elements(Schedule& schedule, int at_least) const {
    schedule.pack = schedule.moves_packs() ? pack_length(signature_) : 1;
    // Neighbouring columns share a block of random words.
    if (schedule.access == Access::staged && signature_.program->draws_along_rows &&
        !schedule.across_rows)
      schedule.pack = kWordsPerBlock;
    if (signature_.program->has_groups() && !schedule.moves_packs())
      schedule.pack = pack_for_groups(*signature_.program, schedule);
    if (signature_.program->has_scan && !schedule.moves_packs()) {
      // For a scan each thread takes one run of columns. Runs of an odd number of 4-byte words
      // start in different banks of shared memory.
      const int per_word = ceil_div(pack_length(signature_), 4);
      const bool meets_banks = schedule.threads_per_row > 1 && !schedule.across_rows;
      schedule.pack = meets_banks ? (ceil_div(at_least, per_word) | 1) * per_word : at_least;
      // So do runs of an odd number of columns, where a warp has several runs of a few rows.
      if (schedule.across_rows && schedule.access == Access::staged && bucket_.most_side_by_side())
        schedule.pack |= 1;
    }
    schedule.trips = ceil_div(at_least, schedule.pack);
  }

  void add(const Schedule& schedule) {
    if (signature_.program->has_scan && schedule.trips > 1) return;
    if (!suits_groups(*signature_.program, schedule) || !suits_picks(*signature_.program, schedule))
      return;
    if (schedule.access != Access::staged || can_stage(schedule, bucket_))
      found_.push_back(schedule);
  }

  const Signature& signature_;
  const Bucket& bucket_;
  const Target& target_;
  bool can_chain_ = can_chain(*signature_.program);
  bool can_stream_ = can_stream(signature_);
  bool has_streamed_sums_ = std::ranges::any_of(
      find_phases(*signature_.program, /*rescale=*/true, Residence::streamed), &Phase::reduces);
  bool can_relay_ = can_relay(*signature_.program);
  std::vector<Schedule> found_;
};

}  // namespace

std::vector<Schedule> possible_shapes(const Signature& signature, const Bucket& bucket,
                                      const Target& target) {
  return Enumerator(signature, bucket, target).shapes();
}

std::vector<Schedule> possible_schedules(const Signature& signature, const Bucket& bucket,
                                         const Target& target) {
  const Flags flags(signature, bucket, target);
  std::vector<Schedule> schedules;
  for (const Schedule& shape : possible_shapes(signature, bucket, target))
    std::ranges::copy(flags.settings_of(shape), std::back_inserter(schedules));
  return schedules;
}

bool can_run(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
             const Target& target) {
  return (schedule.strategy != Strategy::relay || can_relay(*signature.program)) &&
         (schedule.strategy != Strategy::chain || can_chain(*signature.program)) &&
         (schedule.strategy != Strategy::stream ||
          (can_stream(signature) &&
           (!signature.program->searches_in_stream() || suits_search(schedule)))) &&
         suits_picks(*signature.program, schedule) &&
         (schedule.access != Access::staged || suits_staging(*signature.program)) &&
         suits_groups(*signature.program, schedule) &&
         has_room(lower(signature, bucket, schedule), target);
}

bool fits(const Signature& signature, const Module& module, const Target& target) {
  // More registers would spill to local memory. That is the last resort of a long program.
  const Schedule& schedule = module.schedule;
  return has_room(module, target) &&
         (estimate_registers(signature, module) <=
              std::min(kMaxRegistersPerThread, kRegistersOfSm / schedule.threads()) ||
          (schedule.strategy == Strategy::split && schedule.elements_per_thread() <= 2 &&
           is_long(*signature.program)));
}

std::vector<Schedule> candidates(const Signature& signature, const Bucket& bucket,
                                 const Target& target) {
  std::vector<Schedule> schedules = possible_schedules(signature, bucket, target);
  // These fields take neither shared memory nor registers.
  std::map<Schedule, bool> answers;
  std::erase_if(schedules, [&](Schedule schedule) {
    schedule.dependent_launch = schedule.branch_after_loads = schedule.prefetch = false;
    schedule.fewest_rounds = kUsualRounds;
    const auto [answer, is_new] = answers.try_emplace(schedule);
    if (is_new) answer->second = fits(signature, lower(signature, bucket, schedule), target);
    return !answer->second;
  });
  return schedules;
}

bool can_stage(const Schedule& schedule, const Bucket& bucket) {
  return schedule.across_rows || bucket.layout <= Layout::contiguous;
}

bool is_legal(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
              const Target& target) {
  const Schedule shape = shape_of(schedule);
  return std::ranges::count(possible_shapes(signature, bucket, target), shape) > 0 &&
         std::ranges::count(Flags(signature, bucket, target).settings_of(shape), schedule) > 0 &&
         fits(signature, lower(signature, bucket, schedule), target);
}

}  // namespace rowjit
