// What a block does, as a flat list of statements.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ir/patterns.hpp"

namespace rowjit {

// Starts a group of statements. The text may be empty.
struct Heading {
  std::string text = {};
};

// A call into a strategy's own template. One with a meaning is shown in the plan.
struct TemplateCall {
  std::string code;
  std::string_view meaning = {};
};

// A loop or a branch, around the statements up to its End.
struct Begin {
  std::string code;
  std::string meaning;
};
struct End {};

// Only the launch with this stage runs the statements up to the EndStage, and then it returns.
struct BeginStage {
  int stage = 0;
};
struct EndStage {};

// With dependent launch, this must come before the first access to memory. The next kernel may
// start from then on. Holding it back gains over 5% in one call of fifty, and loses that in one of
// five.
struct WaitForPreviousKernel {
  std::vector<std::size_t> aimed_inputs = {};  // Their addresses are worked out before it.
};

// What the passes over a tile ask of a thread, for each of its elements.
struct Demands {
  int kept_values = 0;  // The most that are alive at once between two passes.
  bool keeps_integers = false;
  int instructions = 0;  // Roughly.
  int unpackings = 0;    // How often it takes an element of an input.
  int code = 0;          // The instructions that are written out.
};

// Gives each thread its rows and columns. No value from before it is known after it.
struct PlaceTile {
  std::string code;  // It declares `tile`.
  std::string_view meaning;
  bool has_rows = true;
  std::optional<std::size_t> shifted_to = {};  // The operand whose packs it is aligned with.
  std::set<NodeId> kept = {};  // Values that stay in registers from one pass to the next.
  std::vector<std::size_t> forgotten = {};  // Inputs that each later pass unpacks again.
  Demands demands = {};
};

// Finds the entry of a table for the tile's row, before any Load of it.
struct ChooseEntry {
  std::size_t operand = 0;
};

struct Load {
  std::size_t operand = 0;
  std::set<NodeId> limits = {};      // Conditions on `col`, outside which nothing need be read.
  bool is_one_column = false;        // The tile has one column for each thread.
  bool comes_with_previous = false;  // The operand before it has loaded both of their pairs.
};

// Makes an output ready for a pass to set its elements.
struct OpenOutput {
  std::size_t operand = 0;
  bool replaces_input = false;  // In shared memory.
};

struct Transfer {
  enum class Action : std::uint8_t {
    prefetch,   // The block's next tile, into the L2 cache.
    next_turn,  // On to the next rows of a staged tile.
    store,      // A staged tile, back to memory.
  };

  Action action;
  std::size_t operand;
};

// What a pass does with one value.
struct Term {
  enum class Use : std::uint8_t {
    reduce,        // The node is a reduction or a scan.
    sum_rescaled,  // It is a RescaledSum, taken against the warp's own maximum.
    find_place,    // It is an argmax, which looks for the same.
    reduce_group,  // It is a reduction over groups that stay within a warp.
    leave_runs,    // One over other groups, whose parts go to the area `operand` of the workspace.
    add_to_rows,   // It is a sum across rows.
    add_early,     // The same, in the launch that comes before the rows.
    store,         // It goes to `operand`.
    hold,          // It goes to where any column can be looked up.
  };

  Use use;
  NodeId node;
  std::size_t operand = 0;

  // If not, it takes the node's operands.
  [[nodiscard]] bool takes_own_value() const { return use == Use::store || use == Use::hold; }
};

// One loop over each thread's elements. What is the same along the row is done once, before it.
struct Pass {
  std::vector<Term> terms;
  std::optional<NodeId> only_column = {};  // Then only the thread that has it takes part.
};

// The lanes of a warp that share a row combine their results.
struct WarpExchange {
  std::vector<NodeId> nodes;
};

// The warps of a row publish a phase's results in shared memory, and each merges them all.
struct Exchange {
  std::size_t phase = 0;
  std::string buffer;
  std::string_view scope;      // Who takes part, for the plan.
  bool is_final = true;        // If not, these are the results of one chunk of the row.
  std::string awaiting = {};   // A call that must return before anything is sent.
  bool ends_in_first = false;  // Only the first block gets the results, and the others leave.
  bool is_second = false;      // It takes the results of an exchange within the block.
};

// A phase's results in the workspace, where the chunks of a row meet.
struct Partials {
  // To `replace` is to recall them where the warp has just made its own.
  enum class Action : std::uint8_t { leave_chunk, merge_chunks, leave_total, recall, replace };

  Action action;
  std::size_t phase;
};

// A phase's results in a thread's registers, while it loops along the row. Then `merge_lanes`
// makes them the warp's, and `keep` saves the row's for later loops.
struct Running {
  enum class Action : std::uint8_t { begin, merge_chunk, merge_lanes, keep, recall };

  Action action;
  std::size_t phase;
};

// The results of a reduction over groups, in their area of the workspace.
struct GroupTotals {
  enum class Action : std::uint8_t { merge, recall };

  Action action;
  NodeId node;
  std::size_t area;
  int lanes = 1;  // That merge the parts of one group.
};

// A cutoff is found byte by byte, with a histogram for each.
struct Search {
  enum class Action : std::uint8_t {
    begin,
    prepare,    // What all the passes over a tile share.
    each_byte,  // A loop, up to its End.
    count,
    finish,
  };

  Action action;
  std::size_t phase;
  bool stores_value = false;  // In registers. If not, each count computes it again.
  bool stores_weight = false;
};

// A call into the template that does all of a phase's search.
struct Select {
  std::string code;
  std::size_t phase;
};

// Declares a variable with a value that is the same along the row.
struct Name {
  std::string name;
  NodeId node;
  bool is_lazy = false;  // Then it is a function, which the lanes of a warp call together.
};

// Declares a function that computes some values for a tile that it is given. The loads for that
// follow, up to its EndReader.
struct Reader {
  std::string name;
  std::vector<NodeId> values;
  bool is_single = false;  // The tile is one element, and not a warp's piece of the row.
  bool drops_nan = false;  // It gives the lowest value in its place.
  Demands demands = {};
};
struct EndReader {};

// A block adds up its rows in registers and leaves its part, and a later launch totals the parts.
struct RowSums {
  // How far apart the parts of a single sum lie. Those of a sum for each column lie `sum_pitch`
  // apart.
  static constexpr std::int64_t kSinglePitch = 8;

  enum class Action : std::uint8_t { begin, leave, total, store_broadcast };

  Action action;
};

// The same for the sums that the rows themselves need, which they then recall.
struct EarlySums {
  enum class Action : std::uint8_t { begin, leave, total, recall };

  Action action;
};

using Statement =
    std::variant<Heading, TemplateCall, Begin, End, BeginStage, EndStage, WaitForPreviousKernel,
                 PlaceTile, ChooseEntry, Load, OpenOutput, Transfer, Pass, WarpExchange, Exchange,
                 Partials, Running, GroupTotals, Search, Select, Name, Reader, EndReader, RowSums,
                 EarlySums>;

using Body = std::vector<Statement>;

inline Body& operator+=(Body& body, Body more) {
  body.insert(body.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
  return body;
}

}  // namespace rowjit
