// The launches that a schedule needs, and their sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/problem.hpp"
#include "schedule/bucket.hpp"
#include "schedule/phases.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

// The blocks of a cluster take shares of a row that are multiples of this many columns, so that
// they split no cache line of an aligned row.
inline constexpr int kShareMultiple = 64;

inline constexpr int kMergeThreads = 256;

struct Step {
  enum class Role : std::uint8_t {
    whole,    // Every phase, and the outputs.
    partial,  // One phase on one chunk.
    merge,    // One phase's chunks into the row's total.
    finish,   // The outputs of one chunk.
  };

  Role role = Role::whole;
  std::size_t phase = 0;
};

struct Plan {
  Schedule schedule;
  std::vector<Phase> phases;
  std::vector<Step> steps;                 // The last writes the outputs.
  std::vector<std::size_t> partial_bytes;  // By phase: the size of one set of its results.
  std::size_t shared_bytes = 0;

  [[nodiscard]] int threads(const Step& step) const {
    return step.role == Step::Role::merge ? kMergeThreads : schedule.threads();
  }
  [[nodiscard]] std::size_t shared_bytes_of(const Step& step) const {
    return step.role == Step::Role::merge ? kMergeThreads / kWarpLanes * partial_bytes[step.phase]
                                          : shared_bytes;
  }
  [[nodiscard]] std::int64_t blocks(const Step& step, const Problem& problem) const;
  [[nodiscard]] std::size_t workspace_bytes(const Problem& problem) const;
};

Plan make_plan(const Signature& signature, const Schedule& schedule);

// How many columns every block of a row holds, at every width of the bucket.
int sure_length(const Bucket& bucket, const Schedule& schedule);

}  // namespace rowjit
