// Tunes a workload's buckets into a file of records, saving each as it is done.
#pragma once

#include <filesystem>
#include <functional>

#include "tune/search.hpp"

namespace rowjit {

struct TunerOptions {
  std::filesystem::path output;
  NamedTarget gpu;
  // A run that finishes then drops the records that the heuristic kept.
  bool keeps_only_wins = false;
  double min_gain = 0;  // It also drops those that gain less than this share on the heuristic.
  std::function<bool()> is_interrupted = [] { return false; };
  std::function<void(std::size_t done, std::size_t total)> progress = {};
};

struct BucketOutcome {
  enum class Status : std::uint8_t { improved, pinned, kept, earlier, failed, left };

  Status status = Status::left;
  TuningRecord record;  // Of a bucket that failed or was left, only the key.
  SearchResult result = {};
};

std::string_view name_of(BucketOutcome::Status status);

// A bucket that the file already has is not timed again, unless the workload names a new shape of
// it, or its pin or search has changed, or its record is not legal.
std::vector<BucketOutcome> tune(const Workload& workload, Timer& timer,
                                const TunerOptions& options);

}  // namespace rowjit
