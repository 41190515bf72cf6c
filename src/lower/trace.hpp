// What the passes over one tile read, compute and keep.
#pragma once

#include <algorithm>

#include "lower/module.hpp"

namespace rowjit {

struct Trace {
  std::set<std::size_t> inputs;
  std::set<NodeId> kept;  // Values of each element that a pass computes and a later one uses.
  Demands demands;
  int drawing = 0;  // Those of its instructions that make random words.
};

// Whether threads make their random words a block at a time, for rows that may start within one.
bool draws_within_blocks(const Program& program, const Bucket& bucket, const Schedule& schedule);

// Of the passes in `body`, and then `last`.
Trace trace_passes(const Program& program, const std::vector<Phase>& phases, const Body& body,
                   const Pass& last, bool keeps_values);

inline Demands most_of(const Demands& a, const Demands& b) {
  return {std::max(a.kept_values, b.kept_values), a.keeps_integers || b.keeps_integers,
          std::max(a.instructions, b.instructions), std::max(a.unpackings, b.unpackings),
          std::max(a.code, b.code)};
}

}  // namespace rowjit
