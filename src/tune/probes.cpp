#include "tune/probes.hpp"

#include <algorithm>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr std::int64_t kLargeInput = std::int64_t{256} * kMiB;

// Each rung of a ladder has one row in so many fewer than the one above.
constexpr std::int64_t kRowsForStep = 12;

// Of each group, in the arrangement `groups`. No pack has so many.
std::int64_t channels_for(std::int64_t width) { return width > 100 ? 10 : 2; }

bool can_have_width(const Signature& signature, const Bucket& bucket, std::int64_t width) {
  if (bucket.arrangement == Arrangement::groups) return width % channels_for(width) == 0;
  if (bucket.layout == Layout::scattered)
    return bucket.has_whole_packs() ? width % 2 == 0 && fills_packs(signature, width / 2)
                                    : width % 4 == 0;
  // Dense rows of whole packs would be aligned.
  if (bucket.layout == Layout::contiguous) return !fills_packs(signature, width);
  return !bucket.has_whole_packs() || fills_packs(signature, width);
}

// The first width from `from` on, going by `step`, that rows of the bucket's layout can have.
std::int64_t fitting_width(const Signature& signature, const Bucket& bucket, std::int64_t from,
                           std::int64_t step) {
  for (std::int64_t i = 0, width = from; i < kPackBytes; ++i, width += step) {
    if (width < std::max<std::int64_t>(bucket.first_width, 1) || width > bucket.last_width) break;
    if (can_have_width(signature, bucket, width)) return width;
  }
  return from;
}

// How many rows lie along the first of their axes.
std::int64_t inner_rows(const Program& program, const Bucket& bucket, std::int64_t rows,
                        std::int64_t width) {
  if (const auto most = bucket.most_side_by_side())
    return std::clamp<std::int64_t>(rows, *most / 2 + 1, std::max(*most * 3 / 4, 2));
  if (bucket.arrangement == Arrangement::groups) return std::clamp<std::int64_t>(rows & -8, 8, 32);
  if (!bucket.has_rows_side_by_side()) return program.uses_row ? std::min(rows, width) : rows;
  const bool are_many = is_columns(bucket.layout) && !bucket.few_rows;
  const std::int64_t least = are_many ? kManyRowsSideBySide : kFewestRowsSideBySide;
  return std::clamp(rows & -kPackBytes, least, (are_many ? 2 : 4) * least);
}

Strides strides_in(const Bucket& bucket, bool is_leader, std::int64_t inner, std::int64_t width) {
  const bool is_crossed = bucket.arrangement == Arrangement::crossed;
  if (is_crossed ? is_leader == is_columns(bucket.layout) : bucket.has_rows_side_by_side()) {
    const std::int64_t pitch = inner + (bucket.layout == Layout::columns && !is_crossed ? 1 : 0);
    return {pitch, {1, pitch * width}};
  }
  Strides strides{1, {width}};
  if (!bucket.is_dense && bucket.has_whole_packs()) strides.rows[0] = width + 2 * kPackBytes;
  if (!bucket.is_dense && bucket.layout == Layout::contiguous) strides.rows[0] = width + 2;
  if (bucket.layout >= Layout::strided && !is_crossed && !bucket.has_whole_packs())
    strides = {2, {2 * width}};
  strides.rows[1] = inner * strides.rows[0];
  return strides;
}

// Cuts each row in two, and for any arrangement in four.
void scatter(Problem& problem, const Bucket& bucket) {
  RowAxes& axes = problem.axes;
  const int cuts = bucket.arrangement == Arrangement::any ? 2 : 1;
  const std::int64_t parts = problem.width % (1 << cuts) == 0 ? 2 : 1;
  axes.outer_column_axes = cuts;
  axes.inner_width = problem.width / (cuts == 2 ? parts * parts : parts);
  axes.inner_reciprocal = reciprocal_of(axes.inner_width);
  for (int cut = 0; cut < cuts; ++cut) {
    axes.sizes[axes.count + cut] = parts;
    const auto cut_in = [&](Strides& strides) {
      strides.rows[axes.count + cut] = (strides.column * axes.inner_width) << cut;
    };
    cut_in(axes.element_index);
    for (std::size_t i = 0; i < problem.program().operand_count(); ++i) cut_in(problem.strides[i]);
  }
}

void lay_out_as_groups(Problem& problem) {
  RowAxes& axes = problem.axes;
  const std::int64_t channels = channels_for(problem.width);
  axes.outer_column_axes = 1;
  axes.inner_width = channels;
  axes.inner_reciprocal = reciprocal_of(channels);
  axes.sizes[axes.count] = ceil_div(problem.width, channels);
  problem.width = axes.sizes[axes.count] * channels;
  for (std::size_t i = 0; i < problem.program().operand_count(); ++i) {
    Strides& strides = problem.strides[i];
    const bool is_tiled = problem.program().is_tiled(i) && !problem.program().is_table(i);
    if (is_tiled) strides = {1, {channels, axes.sizes[0] * problem.width}};
    strides.rows[axes.count] = strides.column * channels * (is_tiled ? axes.sizes[0] : 1);
  }
}

// The rows that a bucket has at one width, up to far more than the L2 cache holds.
RowRange rows_to_time(const Signature& signature, const Bucket& bucket, std::int64_t width,
                      const Target& target) {
  RowRange rows = rows_in(signature, bucket, width, target);
  rows.last =
      std::min(rows.last, std::max(rows.first, kLargeInput / (width * column_bytes(signature))));
  return rows;
}

// With about so many rows, if that can be within the range.
std::optional<Problem> probe_within(const RowRange& range, const Problem& model,
                                    const Bucket& bucket, std::int64_t rows, std::int64_t width) {
  Problem probe = probe_of(model, bucket, rows, width);
  if (probe.rows < range.first)
    probe = probe_of(model, bucket, probe.rows + probe.axes.sizes[0], width);
  return range.has(probe.rows) ? std::optional(probe) : std::nullopt;
}

}  // namespace

std::array<std::int64_t, 2> edge_widths(const Signature& signature, const Bucket& bucket,
                                        const Target& target) {
  std::int64_t first = std::max<std::int64_t>(bucket.first_width, 1);
  const auto has_rows = [&](std::int64_t width) {
    const RowRange rows = rows_in(signature, bucket, width, target);
    return rows.first <= rows.last;
  };
  // Where the widths are far apart, a volume may be that of only some of them.
  for (std::int64_t width = first; width <= std::min(bucket.last_width, kLargeInput); width *= 2) {
    if (!has_rows(width)) continue;
    first = width;
    break;
  }
  std::int64_t last = bucket.has_end() ? bucket.last_width : 4 * first;
  while (last > first && !has_rows(last))
    last = std::max(last - ceil_div<std::int64_t>(last, 8), first);
  return {fitting_width(signature, bucket, first, 1), fitting_width(signature, bucket, last, -1)};
}

// Rows run along a first axis of `inner`, and then along a second.
Problem probe_of(Problem problem, const Bucket& bucket, std::int64_t rows, std::int64_t width) {
  const Program& program = problem.program();
  if (const std::int64_t least = problem.least_width(); width < least)
    width = bucket.has_end() ? bucket.last_width : round_up<std::int64_t>(least, kPackBytes);
  const std::int64_t inner = inner_rows(program, bucket, rows, width);
  const std::int64_t outer = std::max<std::int64_t>(rows / inner, 1);
  problem.rows = inner * outer;
  problem.width = width;
  problem.axes = {.height = inner, .count = outer > 1 ? 2 : 1, .sizes = {inner, outer}};
  problem.axes.row.rows[0] = program.uses_row ? 1 : 0;
  if (program.uses_row_index) problem.axes.row_index.rows = {1, inner};
  if (program.uses_element_index) {
    problem.axes.element_index = is_columns(bucket.layout) ? Strides{inner, {1, inner * width}}
                                                           : Strides{1, {width, inner * width}};
  }
  std::optional<std::size_t> last_input;
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    const Extent extent = program.extent(i);
    problem.strides[i] = extent == Extent::element
                             ? strides_in(bucket, i == program.leader, inner, width)
                             : Strides{has_columns(extent) ? 1 : 0, {}};
    if (extent == Extent::row) problem.strides[i].rows = {1, inner};
    if (const std::int64_t groups = problem.row_length(i); has_own_axis(extent))
      problem.strides[i].rows = {groups, groups * inner};
    if (program.is_table(i)) {
      problem.strides[i] = {has_columns(extent) ? 1 : 0, {}};
      problem.tables[i] = {problem.rows, round_up<std::int64_t>(problem.row_length(i), kPackBytes)};
    }
    if (program.is_paired(i) && bucket.layout == Layout::aligned) {
      problem.strides[i].column *= 2;
      for (std::int64_t& stride : problem.strides[i].rows) stride *= 2;
      if (program.is_table(i)) problem.tables[i].stride *= 2;
    }
    if (extent == Extent::element && i < program.inputs.size()) last_input = i;
  }
  // Whole packs at a stride come of an input that has one value for each row.
  if (bucket.layout == Layout::strided && bucket.has_whole_packs() && last_input)
    problem.strides[*last_input].column = 0;
  if (bucket.arrangement == Arrangement::groups) {
    lay_out_as_groups(problem);
  } else if (bucket.layout == Layout::scattered) {
    scatter(problem, bucket);
  }
  return problem;
}

std::vector<Problem> edge_probes(const Problem& model, const Bucket& bucket, const Target& target) {
  const auto [narrowest, widest] = edge_widths(model.signature, bucket, target);
  std::vector<Problem> probes;
  for (const std::int64_t width : {narrowest, widest}) {
    const RowRange range = rows_to_time(model.signature, bucket, width, target);
    std::vector<std::int64_t> counts{range.first, range.last};
    if (width == widest) counts.insert(counts.begin() + 1, std::max(range.last / 3, range.first));
    for (const std::int64_t rows : counts) {
      const std::optional<Problem> probe = probe_within(range, model, bucket, rows, width);
      const auto is_same = [&](const Problem& other) {
        return other.rows == probe->rows && other.width == width;
      };
      if (probe && std::ranges::none_of(probes, is_same)) probes.push_back(*probe);
    }
  }
  // A bucket may have so few calls that no probe is among them. Its kernel can run this one too.
  if (probes.empty()) probes.push_back(probe_of(model, bucket, 1, narrowest));
  return probes;
}

std::vector<Problem> row_ladder(const Problem& model, const Bucket& bucket, const Target& target) {
  const std::array widths = edge_widths(model.signature, bucket, target);
  const std::array ranges{rows_to_time(model.signature, bucket, widths[0], target),
                          rows_to_time(model.signature, bucket, widths[1], target)};
  const std::int64_t most = ranges[1].last;
  std::vector<Problem> ladder;
  for (std::int64_t rows = most; rows >= ranges[1].first;) {
    std::size_t edge = ladder.size() % 2;
    if (!ranges.at(edge).has(rows)) edge = 1;
    const auto probe = probe_within(ranges.at(edge), model, bucket, rows, widths.at(edge));
    if (probe && (ladder.empty() || probe->rows < ladder.back().rows)) ladder.push_back(*probe);
    // Far below the top, all blocks fit the first wave.
    rows -= std::max<std::int64_t>(rows / (64 * rows > most ? kRowsForStep : 2), 1);
  }
  return ladder;
}

}  // namespace rowjit
