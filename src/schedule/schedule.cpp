#include "schedule/schedule.hpp"

#include <fmt/core.h>

namespace rowjit {

std::string to_string(const Schedule& schedule) {
  std::string text = fmt::format("{}, {}, ", name_of(schedule.strategy), name_of(schedule.access));
  if (schedule.row_turns > 1) text += fmt::format("{} turns x ", schedule.row_turns);
  if (schedule.rows_per_block > 1) text += fmt::format("{} rows x ", schedule.rows_per_block);
  if (schedule.cluster_blocks > 1) text += fmt::format("{} blocks x ", schedule.cluster_blocks);
  text += fmt::format("{} threads x {} trips x {} columns", schedule.threads_per_row,
                      schedule.trips, schedule.pack);
  if (schedule.across_rows && schedule.strategy != Strategy::columns) text += ", across rows";
  if (schedule.keep) text += ", keeps values";
  if (schedule.access == Access::direct && !schedule.branch_after_loads)
    text += ", no branch after loads";
  if (schedule.prefetch) text += ", prefetches";
  if (schedule.fewest_rounds != kUsualRounds)
    text += fmt::format(", {} or more rounds", schedule.fewest_rounds);
  if (schedule.loads != Loads::usual)
    text += fmt::format(", loads {}", kLoadsNames.at(static_cast<std::size_t>(schedule.loads)));
  if (schedule.dependent_launch) text += ", dependent launch";
  return text;
}

}  // namespace rowjit
