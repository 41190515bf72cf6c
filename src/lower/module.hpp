// The lowered form of a kernel: plain data that says all that the kernel does. The printer, the
// launcher, the host twin and the choice of a schedule read it. `rowjit dump --emit plan` shows it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lower/body.hpp"
#include "lower/phases.hpp"
#include "lower/sizes.hpp"
#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

// How a thread finds an operand's elements.
struct View {
  enum class Addresses : std::uint8_t {
    dense,       // Each row follows the last.
    contiguous,  // Rows lie where the argument `layout` says.
    strided,     // Their columns do too.
    two_axes,    // The columns span two axes.
    scattered,   // They span any number.
  };

  // How the threads of a block share out the copying of a staged tile.
  enum class Staging : std::uint8_t {
    one_run,      // Its rows follow each other.
    each_row,     // Each row's own threads copy it.
    columns,      // Its rows lie side by side, in whole packs.
    box,          // Each operand may be contiguous along its rows or along its columns.
    interleaved,  // Its rows are so few that they and their columns make a single run.
    groups,       // Its rows are groups of channels, and it has a run in each pixel.
  };

  DType dtype = DType::f32;
  Extent extent = Extent::element;
  Addresses addresses = Addresses::dense;
  Access access = Access::direct;  // If it varies along the row.
  std::size_t stage = 0;           // If staged: the operand whose shared memory it uses.
  Staging staging = Staging::one_run;
  bool has_unit_stride = false;  // Along the row, in every call of the bucket.
  bool is_read_at_use = false;   // If not, a thread loads all its elements at the start.
  bool is_prefetched = false;    // It is read at use, but its row is sent for at the start.
  bool repeats = false;  // It has a value a column, and the tile takes all rows as a single one.

  // Which of its pairs it is, if it moves in whole packs with the other one.
  std::optional<int> place_in_pair = {};

  int group = 1;  // The columns that share each of its values.
  Picks picks = {};

  // Whether it moves whole packs that need not follow each other.
  [[nodiscard]] bool is_spaced() const {
    return access == Access::direct && addresses > Addresses::contiguous;
  }
};

struct SharedBuffer {
  std::string type;
  std::string name;
  std::size_t bytes = 0;
  std::size_t alignment = 8;
};

// The kernel gets it as a struct of its address and its fields, each of 32 bits.
struct WorkspaceBuffer {
  static constexpr std::size_t kMostFields = 2;

  std::string_view name;
  SizeId bytes = 0;  // A multiple of 8, so that the next is aligned.
  std::vector<SizeId> fields = {};
};

struct Argument {
  enum class Source : std::uint8_t {
    operand,
    param,
    param_as_f32,
    size,
    workspace,
    divisors,
    layout,
    table,
    stage,
  };

  Source source;
  std::size_t index = 0;         // Of the operand, the param, the size rule or the buffer.
  std::string declaration = {};  // Operands and params are declared after the program's own.
};

struct Launch {
  std::string suffix;  // Of its function's name.
  SizeId blocks = 0;   // With none it is left out.
  int threads = 0;
  int cluster_blocks = 1;
  std::size_t shared_bytes = 0;
  bool is_persistent = false;  // It has no more blocks than the GPU runs at once.
  Body body = {};
  int resident_blocks = 0;  // If not 0, the registers of an SM must suffice for so many.

  // Launches with a stage share their function with all those of the same suffix. Only the first
  // of them has its body.
  int stage = 0;

  [[nodiscard]] bool has_function() const { return stage == 0 || !body.empty(); }

  // Persistent clusters that start beside another kernel's blocks are placed unevenly, and stay so.
  [[nodiscard]] bool can_start_early() const { return !is_persistent || cluster_blocks == 1; }
};

struct Module {
  // What it was lowered from. The printer and the launcher decide nothing by these.
  Bucket bucket;
  Schedule schedule;

  std::vector<std::string> templates;
  std::vector<std::pair<std::string_view, int>> tile_sizes;  // Constants for the templates.
  int sure_length = 0;  // The columns that each block of a row holds at every width.
  bool is_direct = false;
  bool is_compact = false;  // What each phase repeats is called, and not written out.
  bool lies_across_rows = false;
  bool dependent_launch = false;

  std::vector<Phase> phases;
  std::vector<std::size_t> partial_bytes;  // By phase: the size of its results, if they are sent.
  bool has_slots = false;                  // Whether the workspace holds such results too.

  std::vector<View> views;  // By operand.
  std::vector<SharedBuffer> shared;
  std::size_t shared_bytes = 0;
  std::vector<WorkspaceBuffer> workspace;  // They lie one after another.
  std::vector<Argument> arguments;         // Every launch takes them all.
  std::vector<Launch> launches;

  std::vector<SizeRule> sizes;
  std::vector<SizeId> counts;  // The sizes that kernels hold in 32 bits, beside those of the grids.

  Demands demands;  // The most of any launch.
};

}  // namespace rowjit
