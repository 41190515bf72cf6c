#include "schedule/column_groups.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace rowjit {
namespace {

int lanes_in_row(const Schedule& schedule) {
  return schedule.across_rows ? 1 : std::min(schedule.threads_per_row, kWarpLanes);
}

}  // namespace

bool stays_in_warp(int group, const Schedule& schedule) {
  const int lanes = group / schedule.pack;
  return schedule.pack % group == 0 ||
         (group % schedule.pack == 0 && std::has_single_bit(static_cast<unsigned>(lanes)) &&
          lanes <= lanes_in_row(schedule));
}

bool groups_stay_in_warp(const Program& program, const Schedule& schedule) {
  return std::ranges::all_of(program.group_reductions,
                             [&](NodeId id) { return stays_in_warp(program[id].group, schedule); });
}

int pack_for_groups(const Program& program, Schedule schedule) {
  // A shorter pack spends its time on shuffles, and a longer one on conflicts among banks.
  constexpr int kUsualPack = 4;
  const int longest = schedule.across_rows ? 128 : 32;
  int largest = 0;
  for (const NodeId id : program.group_reductions) largest = std::max(largest, program[id].group);
  schedule.pack = largest;
  while (schedule.pack % 2 == 0 && schedule.pack > kUsualPack &&
         largest / schedule.pack < lanes_in_row(schedule))
    schedule.pack /= 2;
  return largest > 0 && schedule.pack <= longest && groups_stay_in_warp(program, schedule)
             ? schedule.pack
             : kUsualPack;
}

bool suits_groups(const Program& program, const Schedule& schedule) {
  if (!program.has_groups()) return true;
  // A scan's pack follows from its share of the row, and so cannot decide that too.
  const bool cuts_anywhere = schedule.access == Access::shifted ||
                             (program.has_scan && schedule.strategy == Strategy::cluster);
  return !cuts_anywhere && schedule.row_turns == 1 &&
         (schedule.strategy == Strategy::split || groups_stay_in_warp(program, schedule));
}

int run_in_group(int group, const Schedule& schedule) {
  if (schedule.pack % group == 0) return group;
  return group % schedule.pack == 0 ? schedule.pack : 1;
}

int share_multiple(const Program& program, const Schedule& schedule) {
  int multiple = schedule.across_rows ? 16 : 64;
  for (const int group : program.group_sizes) {
    multiple = std::lcm(multiple, schedule.pack);
    if (stays_in_warp(group, schedule)) multiple = std::lcm(multiple, group);
  }
  return multiple;
}

}  // namespace rowjit
