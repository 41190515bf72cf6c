// A bucket is the set of calls that one kernel serves.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/problem.hpp"
#include "schedule/target.hpp"

namespace rowjit {

enum class Layout : std::uint8_t {
  aligned,          // Rows are contiguous, and start and end on a pack boundary.
  contiguous,       // Rows are contiguous, and start anywhere.
  strided,          // The columns of a row are evenly spaced.
  scattered,        // Anything: a row spans axes that do not merge into one.
  aligned_columns,  // Neighbouring rows lie side by side, in whole packs.
  columns,          // They do in the first operand, at least.
};

inline constexpr std::array<std::string_view, 6> kLayoutNames{
    "aligned", "contiguous", "strided", "scattered", "aligned_columns", "columns"};

inline std::string_view name_of(Layout layout) {
  return kLayoutNames.at(static_cast<std::size_t>(layout));
}

inline bool is_columns(Layout layout) { return layout >= Layout::aligned_columns; }

inline constexpr std::int64_t kManyRowsSideBySide = 256;

// Up to this width, rows that lie side by side or are searched have buckets with an end, even if
// they cannot stay on chip. A stream's sums need one.
inline constexpr std::int64_t kWidestBounded = 1 << 18;

// What more is known of calls whose layout is strided, scattered or columns.
enum class Arrangement : std::uint8_t {
  any,
  up_to_2,  // Rows lie side by side, but too few for the layout `columns`.
  up_to_4,
  up_to_8,
  up_to_15,
  crossed,   // They lie side by side in one operand, and those of another are contiguous.
  two_axes,  // A scattered row spans only two axes.
  packed,    // It spans at most two, and each of its packs is aligned or repeats one value.
  groups,    // It spans two, and the inner one is short and goes on in the next row.
};

inline constexpr std::array<std::string_view, 9> kArrangementNames{
    "any", "up_to_2", "up_to_4", "up_to_8", "up_to_15", "crossed", "two_axes", "packed", "groups"};

// The arrangement of 2 to 15 rows side by side.
Arrangement arrangement_of_few(std::int64_t side_by_side);

// Those that calls of this layout can have.
std::vector<Arrangement> arrangements_of(Layout layout);

// How much a call moves.
enum class Volume : std::uint8_t {
  any,
  tiny,       // So little that most SMs would idle if each row had one.
  wave,       // It can all be under way at once.
  cached,     // The L2 cache holds most of it.
  streaming,  // It comes from memory.
};

inline constexpr std::array<std::string_view, 5> kVolumeNames{"any", "tiny", "wave", "cached",
                                                              "streaming"};

struct RowRange {
  std::int64_t first = 0;
  std::int64_t last = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] bool has(std::int64_t rows) const { return rows >= first && rows <= last; }

  auto operator<=>(const RowRange&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Bucket {
  static constexpr std::int64_t kNoEnd = std::numeric_limits<std::int64_t>::max();

  std::int64_t first_width = 0;
  std::int64_t last_width = 0;
  Layout layout = Layout::aligned;

  // Too few to fill the GPU, so that latency counts and not bandwidth. For columns: too few side
  // by side to fill a wide tile.
  bool few_rows = false;

  // In every operand each row follows the last, so that the kernel needs no strides.
  bool is_dense = true;

  // For batch invariance: the kernel does its arithmetic as that for many dense rows of this
  // layout.
  std::optional<Layout> ordered_as = {};

  // These divide the calls further. A tuning record without them is for all of its calls.
  Arrangement arrangement = Arrangement::any;
  Volume volume = Volume::any;

  // A tuning record may name these in place of `few_rows` and a volume.
  RowRange rows = {};

  [[nodiscard]] bool names_rows() const { return rows != RowRange{}; }

  // What is left is all that a kernel depends on, so buckets that agree in it can share one.
  [[nodiscard]] Bucket without_size() const {
    return {first_width, last_width, layout, false, is_dense, ordered_as, arrangement};
  }

  [[nodiscard]] bool has_rows_side_by_side() const {
    return is_columns(layout) || most_side_by_side() || arrangement == Arrangement::crossed ||
           arrangement == Arrangement::groups;
  }

  // Where only a few rows lie side by side: the power of two that they do not exceed.
  [[nodiscard]] std::optional<int> most_side_by_side() const {
    if (arrangement < Arrangement::up_to_2 || arrangement > Arrangement::up_to_15) return {};
    return 2 << (static_cast<int>(arrangement) - static_cast<int>(Arrangement::up_to_2));
  }

  [[nodiscard]] bool has_whole_packs() const {
    return layout == Layout::aligned || arrangement == Arrangement::packed;
  }

  [[nodiscard]] bool has_end() const { return last_width != kNoEnd; }

  auto operator<=>(const Bucket&) const = default;  // NOLINT(modernize-use-nullptr)
};

// "widths 3585 to 4096, aligned, many rows"
std::string to_string(const Bucket& bucket);

// "widths 3585 to 4096, aligned"
std::string describe_without_size(const Bucket& bucket);

// What of a call decides its bucket.
struct CallForm {
  Layout layout = Layout::aligned;
  bool is_dense = true;
  std::int64_t width = 0;
  std::int64_t rows = 0;
  std::int64_t side_by_side = 0;  // The rows along the first of their axes.
  Arrangement arrangement = Arrangement::any;
};

CallForm form_of(const Problem& problem);

// The coarse bucket, which tuning records of version 1 and batch invariance go by.
Bucket classify(const Signature& signature, const CallForm& form, const Target& target);

// The bucket that a call runs in: a part of its coarse one, or a flat one.
Bucket refine(const Signature& signature, const CallForm& form, Bucket coarse,
              const Target& target);

// The coarse bucket that a refined one is a part of.
Bucket coarsen(const Signature& signature, const Bucket& bucket, const Target& target);

// Whether no element of its results depends on another, but for those of its own group.
inline bool can_be_flat(const Program& program) {
  return program.is_elementwise && !program.has_totals();
}

// Whether no value depends on which row or column it is in, other than by its inputs.
bool ignores_rows(const Program& program);

// The contiguous rows of such a program have only a narrow and a wide bucket, unless they are short
// and not aligned.
bool is_flat(const Program& program, const Bucket& bucket);

// The numbers of rows with which a call of this width falls into the bucket. There may be none.
RowRange rows_in(const Signature& signature, const Bucket& bucket, std::int64_t width,
                 const Target& target);

// The numbers of rows after which a call of this form may fall into another bucket.
std::vector<std::int64_t> row_edges(const Signature& signature, const CallForm& form,
                                    const Target& target);

// The most bytes on chip that a call of this volume has.
std::int64_t most_bytes_of(Volume volume, const Target& target);

// Long rows that are searched get as many SMs each as there are, so their number counts and not
// their bytes. The volumes then end where a row has 16 SMs, 4 and one.
bool has_volume_by_rows(const Signature& signature, const Bucket& bucket);

inline Bucket classify(const Problem& problem, const Target& target) {
  return classify(problem.signature, form_of(problem), target);
}

}  // namespace rowjit
