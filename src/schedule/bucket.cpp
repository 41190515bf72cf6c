#include "schedule/bucket.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr std::int64_t kBucketsPerOctave = 4;

// Below this much data for each SM, the rows are few.
constexpr std::int64_t kFewBytesPerSm = 32 * kKiB;

std::int64_t bucket_span(std::int64_t width) {
  if (width <= 4) return 2;
  const auto octave = static_cast<std::int64_t>(std::bit_floor(std::uint64_t(width) - 1));
  return std::max<std::int64_t>(octave / kBucketsPerOctave, 4);
}

// All wider rows share one bucket, as their kernels loop over chunks.
std::int64_t widest_row_on_chip(std::int64_t bytes_per_column, Layout layout,
                                const Target& target) {
  constexpr std::int64_t kExchangeRoom = 8 * kKiB;
  const std::int64_t room = target.max_shared_bytes - kExchangeRoom;
  // Two blocks of a cluster must fit one SM, or there may be no place for the largest cluster.
  const std::int64_t wanted = target.max_cluster_blocks > 1 ? 96 * kKiB : 128 * kKiB;
  const std::int64_t row_bytes =
      is_columns(layout) ? std::min<std::int64_t>(64 * kKiB, room) / kFewestRowsSideBySide
                         : std::min(wanted, room) * target.max_cluster_blocks;
  const std::int64_t width = row_bytes / bytes_per_column;
  return width - width % bucket_span(width);
}

template <class Test>
bool holds_for_tiled_operands(const Problem& problem, Test test) {
  for (std::size_t i = 0; i < problem.program().operand_count(); ++i) {
    if (problem.program().is_tiled(i) && !test(i, problem.strides[i])) return false;
  }
  return true;
}

// Whether the operand's address, and its row strides from `first_axis` on, are multiples of `pack`.
bool is_aligned(const Problem& problem, std::size_t operand, std::int64_t pack,
                std::int64_t first_axis) {
  const auto& strides = problem.strides[operand].rows;
  const auto address = reinterpret_cast<std::uintptr_t>(problem.data[operand]);
  return address % (pack * size_of(problem.signature.dtypes[operand])) == 0 &&
         std::all_of(strides.begin() + first_axis, strides.begin() + problem.axes.count,
                     [&](std::int64_t stride) { return stride % pack == 0; });
}

Layout layout_of(const Problem& problem) {
  if (holds_for_tiled_operands(problem,
                               [](auto, const Strides& strides) { return strides.column == 1; })) {
    const std::int64_t pack = pack_length(problem.signature);
    const bool fills_packs = problem.width > 0 && problem.width % pack == 0 &&
                             holds_for_tiled_operands(problem, [&](std::size_t i, auto) {
                               return is_aligned(problem, i, pack, 0);
                             });
    return fills_packs ? Layout::aligned : Layout::contiguous;
  }
  const std::int64_t side_by_side = problem.axes.sizes[0];
  if (problem.strides[problem.program().first_tiled_operand()].rows[0] != 1 ||
      side_by_side < kFewestRowsSideBySide) {
    return Layout::strided;
  }
  const bool fills_packs =
      holds_for_tiled_operands(problem, [&](std::size_t i, const Strides& strides) {
        const auto pack =
            static_cast<std::int64_t>(kPackBytes / size_of(problem.signature.dtypes[i]));
        return strides.rows[0] == 1 && side_by_side % pack == 0 && strides.column % pack == 0 &&
               is_aligned(problem, i, pack, 1);
      });
  return fills_packs ? Layout::aligned_columns : Layout::columns;
}

bool is_dense(const Problem& problem, Layout layout) {
  if (layout > Layout::contiguous || problem.axes.count > 1 || problem.program().uses_row_index)
    return false;
  for (std::size_t i = 0; i < problem.program().operand_count(); ++i) {
    const Strides& strides = problem.strides[i];
    if (problem.row_count(i) > 1 && strides.rows[0] != problem.row_length(i)) return false;
    if (problem.row_length(i) > 1 && strides.column != 1) return false;
  }
  return true;
}

}  // namespace

std::string_view name_of(Layout layout) {
  constexpr std::array<std::string_view, 5> kNames{"aligned", "contiguous", "strided",
                                                   "aligned_columns", "columns"};
  return kNames.at(static_cast<std::size_t>(layout));
}

std::string to_string(const Bucket& bucket) {
  const std::string layout =
      fmt::format("{}{}", bucket.is_dense ? "dense, " : "", name_of(bucket.layout));
  const std::string_view rows = bucket.few_rows ? "few" : "many";
  return bucket.has_end()
             ? fmt::format("widths {} to {}, {}, {} rows", bucket.first_width, bucket.last_width,
                           layout, rows)
             : fmt::format("widths from {}, {}, {} rows", bucket.first_width, layout, rows);
}

CallForm form_of(const Problem& problem) {
  const Layout layout = layout_of(problem);
  return {layout, is_dense(problem, layout), problem.width, problem.rows, problem.axes.sizes[0]};
}

Bucket classify(const Signature& signature, const CallForm& form, const Target& target) {
  Bucket bucket{.layout = form.layout, .is_dense = form.is_dense};
  const std::int64_t bytes = column_bytes(signature);
  if (const std::int64_t widest = widest_row_on_chip(bytes, bucket.layout, target);
      form.width > widest) {
    bucket.first_width = widest + 1;
    bucket.last_width = Bucket::kNoEnd;
  } else {
    const std::int64_t span = bucket_span(form.width);
    bucket.last_width = round_up(std::max<std::int64_t>(form.width, 1), span);
    bucket.first_width = bucket.last_width == span ? 0 : bucket.last_width - span + 1;
    bucket.few_rows = form.rows <= target.sm_count * kFewBytesPerSm / (bucket.last_width * bytes);
  }
  if (is_columns(bucket.layout)) bucket.few_rows = form.side_by_side < kManyRowsSideBySide;
  return bucket;
}

}  // namespace rowjit
