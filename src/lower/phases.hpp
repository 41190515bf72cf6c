// Groups a program's reductions into phases. The threads of a row exchange results once a phase.
#pragma once

#include <vector>

#include "ir/patterns.hpp"
#include "ir/program.hpp"

namespace rowjit {

struct Phase {
  std::vector<NodeId> reductions;     // Accumulated in a first pass over the row.
  std::vector<RescaledSum> rescaled;  // In a second, once the warp knows its maxima.
  std::vector<NodeId> places = {};    // Of those maxima, in a third.

  // Then `reductions` has scans, for which the phase finds what comes before each thread's
  // elements.
  bool is_scan = false;

  // Then `reductions` holds one cutoff, which takes a pass for each byte of its values.
  bool is_search = false;

  // The nodes of all three lists.
  [[nodiscard]] std::vector<NodeId> results() const;
};

// Rescaling saves an exchange but costs arithmetic; a row within one warp is better off without.
// On chip, scans can share an exchange with reductions.
std::vector<Phase> find_phases(const Program& program, bool rescale, bool is_on_chip = true);

// How many of the phases must be over before the node's value is known.
std::size_t phases_before(const Program& program, const std::vector<Phase>& phases, NodeId id);

// Whether later passes may correct the exponentials that a warp took against its own maximum. Equal
// values in two warps then differ in their last bits, which no decision may see.
inline bool can_rescale_exp(const Program& program, const RescaledSum& match) {
  return !program.is_decisive[match.exp];
}

// Scans, random words and column inputs come one element after another, so none can be left out. A
// search stores what follows from them.
bool comes_in_order(const Program& program, NodeId id);

}  // namespace rowjit
