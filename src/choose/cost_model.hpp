// Estimates how long a kernel takes, from its module and the GPU. See docs/cost-model.md.
#pragma once

#include "choose/tally.hpp"
#include "ir/problem.hpp"

namespace rowjit {

struct Weights {
#define ROWJIT_WEIGHT(name, value) double name = value;
#include "choose/weights.def"
#undef ROWJIT_WEIGHT
};

struct CallSize {
  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::int64_t side_by_side = 0;  // The rows along the first of their axes.

  // As in RowAxes, for calls with at most two axes of rows.
  [[nodiscard]] bool has_short_runs() const {
    return side_by_side < std::min(rows, RowAxes::kShortestLongRun);
  }
};

// What the model reads from a module.
struct KernelFacts {
  struct OfLaunch {
    Launch launch;  // Without its body.
    Tally tally;
  };

  KernelFacts(const Signature& signature, Module module);

  Bucket bucket;
  Schedule schedule;
  View view;  // Of the first operand with a value for each element.
  std::vector<SizeRule> sizes;
  std::vector<OfLaunch> launches;
  int sure_length = 0;
  int registers = 0;
  int real_words = 0;
  int tiled_bytes = 0;  // For each element, of all operands.
  int sum_words = 0;    // For each element, of its sums across rows.
  int row_instructions = 0;
  int pick_instructions = 0;
  bool can_have_seams = false;
  bool draws_within_blocks = false;
};

// Their sum if they do not overlap at all, and ever nearer to the largest the more they do.
double overlapped(std::initializer_list<double> times, double overlap);

// The share of so many bytes that misses the L2 cache. It is a half where they fill
// `share_of_cache` of it, and `edge` is how sharply the misses set in.
double share_missing(double bytes, const Target& target, double share_of_cache, double edge);

double estimate_microseconds(const KernelFacts& kernel, const CallSize& call, const Target& target,
                             const Weights& weights = {});

}  // namespace rowjit
