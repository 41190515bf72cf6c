// Counts what the launches of a module do, for the cost model.
#pragma once

#include <vector>

#include "lower/module.hpp"

namespace rowjit {

// How often the threads of a row combine their results.
struct Meetings {
  int shuffles = 0;   // Among the lanes of a warp.
  int shuffled = 0;   // Values in those.
  int exchanges = 0;  // Through shared memory.
  int sends = 0;      // Those of them after which only the row's first warp goes on.
  int exchanged = 0;  // Values in the others.
};

// What searches do with each element of a long row after their first pass, and how often the
// threads then meet. A filter of a sampler is taken to be in use.
struct LongSearches {
  int count = 0;
  int weighings = 0;  // Passes that work out its weight.
  int binnings = 0;   // Those of them that add it to a histogram.
  int siftings = 0;   // Passes that only compare it.
  int histograms = 0;
  int draws = 0;
  int listed = 0;  // About how many elements they list.

  [[nodiscard]] int passes() const { return weighings + siftings; }
};

// A sweep is the work on a tile with elements. The counts are sums over all sweeps of a launch.
struct Tally {
  int sweeps = 0;

  // For each element.
  int instructions = 0;
  int unpackings = 0;
  int terms = 0;  // Reductions and sums across rows that take it.
  int loads = 0;
  int loaded_bytes = 0;
  int late_loads = 0;  // Those of the loads that wait until they are needed.
  int stores = 0;
  int stored_bytes = 0;
  int column_loads = 0;
  int column_bytes = 0;
  int late_column_loads = 0;
  int kept_values = 0;  // The most of any sweep.

  // For each tile.
  int running_results = 0;  // Those that a thread merges with its earlier ones.
  int searches = 0;
  int scans = 0;
  int integer_scans = 0;
  int short_searches = 0;
  int short_picks = 0;  // That those have room for.
  Meetings in_sweeps;

  // For each row.
  int merges = 0;  // Of its chunks, in the workspace.
  Meetings after_sweeps;
  LongSearches long_searches;

  bool leaves_sums = false;
  bool totals_sums = false;
  bool waits_for_blocks = false;  // Of the same launch. Each of those then makes only one sweep.
};

Tally tally_of(const Program& program, const Launch& launch, const Module& module);

}  // namespace rowjit
