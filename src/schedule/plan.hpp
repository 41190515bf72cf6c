// The launches that a schedule needs, and the shape of their blocks.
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
inline constexpr int kTotalThreads = 1024;  // Also of the steps for early sums.

struct Step {
  enum class Role : std::uint8_t {
    early,        // The sums across rows that the rows need, in parts.
    early_total,  // Those parts into one, if there are several.
    reset,        // The counters of a relay.
    relay,        // All the legs, each block one of them.
    whole,        // Every phase, and the outputs.
    partial,      // One phase on one chunk.
    merge,        // One phase's chunks into the row's total.
    search,       // A cutoff, with one block going through all the chunks of its row.
    finish,       // The outputs of one chunk.
    total,        // The sums across rows, from the parts that the step before has left.
  };

  Role role = Role::whole;
  std::size_t phase = 0;

  // Whether it takes no elements, and only adds up across rows.
  [[nodiscard]] bool only_sums_rows() const {
    return role <= Role::early_total || role == Role::total;
  }
};

struct Plan {
  Schedule schedule;
  std::vector<Phase> phases;
  std::vector<Step> steps;                 // One launch each.
  std::vector<Step> legs;                  // Of a relay: the steps that a split would have.
  std::vector<std::size_t> partial_bytes;  // By phase: the size of one set of its results.
  std::size_t shared_bytes = 0;

  [[nodiscard]] bool sums_early() const { return steps.front().role == Step::Role::early; }
  [[nodiscard]] bool sums_rows() const { return steps.back().role == Step::Role::total; }

  // The one that writes the outputs of each row, and adds the row to the sums across rows.
  [[nodiscard]] const Step& output_step() const {
    if (!legs.empty()) return legs.back();
    return steps[steps.size() - (sums_rows() ? 2 : 1)];
  }

  // Whether a block of the step takes one tile after another.
  [[nodiscard]] bool takes_rounds(const Step& step) const {
    return sums_rows() && &step == &output_step() && schedule.strategy != Strategy::cluster;
  }

  [[nodiscard]] int threads(const Step& step) const;
  [[nodiscard]] int cluster_blocks(const Step& step) const;
  [[nodiscard]] std::size_t shared_bytes_of(const Step& step) const;
};

Plan make_plan(const Signature& signature, const Schedule& schedule);

// How many columns every block of a row holds, at every width of the bucket.
int sure_length(const Bucket& bucket, const Schedule& schedule);

}  // namespace rowjit
