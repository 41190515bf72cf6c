// What a workload gives the tuner to do: one job for each bucket.
#pragma once

#include <vector>

#include "config/workload.hpp"
#include "schedule/tuning.hpp"

namespace rowjit {

// It points into the workload.
struct TuningJob {
  Signature signature;
  Bucket bucket;
  const OpDefinition* op = nullptr;

  // With no data. The shapes that the workload names come first.
  std::vector<Problem> probes;
  std::size_t named = 0;
  std::vector<Problem> ladder;  // More, on which a winner must not lose.

  std::array<std::int64_t, 2> widths{};  // Those of the probes at the bucket's edges.

  Schedule baseline;                 // The heuristic's choice.
  std::vector<Schedule> candidates;  // The most promising first.
  TuneRequest request;               // With a pin there is one candidate, and it need not win.
  bool has_own_edges = false;

  [[nodiscard]] std::vector<std::pair<std::int64_t, std::int64_t>> named_shapes() const;

  // Names one more shape, which is laid out like the edges.
  void add_earlier_shape(std::int64_t rows, std::int64_t width);
};

// Those with named shapes come first. Refuses a pin, a search or edges that cannot be met.
std::vector<TuningJob> tuning_jobs(const Workload& workload, const Target& target);

}  // namespace rowjit
