// Groups a program's reductions into phases. The threads of a row exchange results once a phase.
#pragma once

#include <vector>

#include "ir/patterns.hpp"
#include "ir/program.hpp"
#include "ir/sampling.hpp"

namespace rowjit {

struct Phase {
  enum class Method : std::uint8_t {
    reduce,
    cutoff,   // A search for `subject`, which is the one node of `reductions`.
    top_k,    // A search for the picks of `subject`.
    sample,   // One that does the work of all the nodes of `sample`. Only a stream has these.
    hold,     // Afterwards any column of `subject` can be looked up.
    look_up,  // `subject` is a sum to which one column adds, and a stream computes just that one.
  };

  std::vector<NodeId> reductions = {};     // Accumulated in a first pass over the row.
  std::vector<RescaledSum> rescaled = {};  // In a second, once the warp knows its maxima.
  std::vector<NodeId> places = {};         // Of those maxima, in a third.

  // Then `reductions` has scans, for which the phase finds what comes before each thread's
  // elements.
  bool is_scan = false;

  Method method = Method::reduce;
  NodeId subject = 0;
  SampleMatch sample = {};

  [[nodiscard]] bool reduces() const { return method == Method::reduce; }
  [[nodiscard]] bool searches() const { return !reduces() && method <= Method::sample; }

  // The nodes of all three lists.
  [[nodiscard]] std::vector<NodeId> results() const;
};

// Where a row's elements are between two phases.
enum class Residence : std::uint8_t {
  on_chip,    // Then scans can share an exchange with reductions.
  in_chunks,  // In memory, and other blocks take them next.
  streamed,   // In memory, and the same threads read them again.
};

// Rescaling saves an exchange but costs arithmetic; a row within one warp is better off without.
std::vector<Phase> find_phases(const Program& program, bool rescale,
                               Residence residence = Residence::on_chip);

// So many that no code can be written for each of them which goes through the earlier ones again.
inline bool has_many_phases(const std::vector<Phase>& phases) { return phases.size() > 5; }

// So many that their exchanges are most of what the compiler works on.
inline bool has_very_many_phases(const std::vector<Phase>& phases) { return phases.size() > 16; }

// How many of the phases must be over before the node's value is known.
std::size_t phases_before(const Program& program, const std::vector<Phase>& phases, NodeId id);

// The values of each column that a search or a look-up takes. A cutoff may have a weight too.
std::vector<NodeId> values_read_by(const Program& program, const Phase& phase);

// Whether later passes may correct the exponentials that a warp took against its own maximum. Equal
// values in two warps then differ in their last bits, which no decision may see.
inline bool can_rescale_exp(const Program& program, const RescaledSum& match) {
  return !program.is_decisive[match.exp];
}

// Scans, random words and column inputs come one element after another, so none can be left out. A
// search stores what follows from them.
bool comes_in_order(const Program& program, NodeId id);

}  // namespace rowjit
