// Workload files, with what they ask of the tuner.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "rowjit/pattern.hpp"
#include "schedule/filter.hpp"

namespace rowjit {

struct TuneRequest {
  ScheduleFilter filter = {};
  bool is_pinned = false;  // The filter gives the schedule, whether or not it wins.
  std::string filter_place = {};
  std::optional<int> candidates = {};  // How many to time for each bucket.
  std::vector<std::int64_t> edges =
      {};  // Each bucket ends at one, and starts after the one before.
  std::string edges_place = {};
};

// Its pin or search, as in "pin trips=2"; empty with neither.
std::string to_string(const TuneRequest& request);

struct WorkloadItem {
  CallPattern pattern;
  TuneRequest tune;
};

struct Workload {
  std::vector<WorkloadItem> items;
  std::optional<double> seconds;  // The tuner's budget.
};

Workload read_tunable_workload(const std::filesystem::path& path);

}  // namespace rowjit
