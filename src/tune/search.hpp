// Finds the best schedule of one bucket.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tune/timer.hpp"

namespace rowjit {

// A schedule that loses somewhere in its bucket, but wins at a named shape and around it.
struct LocalWin {
  RowRange rows;
  std::size_t probe = 0;  // The named shape, at which the times were taken.
  Schedule schedule;
  double before_seconds = 0;
  double after_seconds = 0;
  double copy_seconds = 0;
};

struct SearchResult {
  // None if neither the heuristic's schedule nor any other is right, or if the pinned one is not.
  std::optional<Schedule> schedule;

  // Geometric means over the named shapes, or else over all probes. The heuristic's is 0 if it
  // failed.
  double before_seconds = 0;
  double after_seconds = 0;
  double copy_seconds = 0;

  std::vector<LocalWin> local_wins;
  std::vector<std::string> faults;  // Of the candidates that failed.
  std::vector<std::string> warnings;
};

// The timer must have the job open. It gives nothing if `is_stopped` says so before it is done.
std::optional<SearchResult> search_bucket(const TuningJob& job, Timer& timer,
                                          const std::function<bool()>& is_stopped);

}  // namespace rowjit
