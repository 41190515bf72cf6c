#include "ops/rows.hpp"

#include <bit>
#include <cstdlib>

#include "support/shape.hpp"

namespace rowjit {
namespace {

// By axis of the call. Every call passes here, so only the entries that are used get a value.
using AxisStrides = std::array<std::int64_t, kMaxRank>;

// 0 where the operand does not vary.
void find_strides(const Tensor& tensor, Extent extent, std::size_t rank, const ReducedAxes& reduced,
                  AxisStrides& strides) {
  const bool has_all_axes = tensor.shape.size() == rank;
  std::size_t own = tensor.shape.size();
  std::int64_t dense = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    strides[axis] = 0;
    if (own == 0 || !(reduced.keeps(extent, axis) || has_all_axes)) continue;
    const std::int64_t size = tensor.shape[--own];
    if (size != 1) strides[axis] = tensor.strides.empty() ? dense : tensor.strides[own];
    dense *= size;
  }
}

// Its axes after the first are the last of the reduced ones.
Table find_strides_of_table(const Tensor& tensor, std::size_t rank, const ReducedAxes& reduced,
                            AxisStrides& strides) {
  const Dims all = strides_of(tensor);
  for (std::size_t axis = rank, own = all.size(); axis-- > 0;) {
    const bool varies = reduced.has(axis) && own > 1 && tensor.shape[--own] != 1;
    strides[axis] = varies ? all[own] : 0;
  }
  return {tensor.shape[0], tensor.shape[0] > 1 ? all[0] : 0};
}

// `stride` is the tensor's along the axis, and becomes the part's.
void move_to_part(Problem& problem, std::size_t operand, std::int64_t size, std::int64_t& stride) {
  const Part& part = problem.program().part(operand);
  const std::int64_t elements = part.index * (part.cut == Cut::pairs ? 1 : size) * stride;
  // For planning the data is null, and the address still tells the part's alignment.
  problem.data[operand] = std::bit_cast<std::byte*>(
      std::bit_cast<std::uintptr_t>(problem.data[operand]) +
      static_cast<std::uintptr_t>(elements) * size_of(problem.signature.dtypes[operand]));
  stride *= part.step();
  // A rest needs it even where the row has a single column.
  if (part.is_leading) problem.strides[operand].column = stride;
}

// Rows run fastest where the leading operand's elements are nearest. A stride of 0 comes last.
std::uint64_t distance_of(std::int64_t stride) {
  return static_cast<std::uint64_t>(std::abs(stride)) - 1;
}

// After the rows have their axes.
void arrange_columns(Problem& problem, const Dims& whole, const ReducedAxes& reduced,
                     std::span<const AxisStrides> strides) {
  RowAxes& axes = problem.axes;
  std::int64_t* size = &axes.inner_width;  // Of the axis that the next one may continue.
  const auto stride = [&](std::size_t i) -> std::int64_t& {
    Strides& own = problem.strides[i];
    return axes.outer_column_axes == 0 ? own.column
                                       : own.rows[axes.count + axes.outer_column_axes - 1];
  };
  const auto follows = [&](std::size_t i) { return !has_own_axis(problem.program().extent(i)); };
  for (std::size_t axis = reduced.end; axis-- > reduced.first;) {
    if (whole[axis] <= 1 || !reduced.has(axis)) continue;
    bool continues = *size > 0;
    for (std::size_t i = 0; continues && i < strides.size(); ++i)
      continues = !follows(i) || stride(i) * *size == strides[i][axis];
    if (continues) {
      *size *= whole[axis];
      continue;
    }
    if (*size > 0) size = &axes.sizes[axes.count + axes.outer_column_axes++];
    *size = whole[axis];
    for (std::size_t i = 0; i < strides.size(); ++i) {
      if (follows(i)) stride(i) = strides[i][axis];
    }
  }
  if (axes.outer_column_axes > 0) axes.inner_reciprocal = reciprocal_of(axes.inner_width);
}

}  // namespace

void arrange_rows(Problem& problem, const Dims& whole, const ReducedAxes& reduced,
                  std::span<const ShapedTensor> tensors) {
  const Program& program = problem.program();
  std::array<AxisStrides, kMaxOperands> strides;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (program.is_table(i)) {
      problem.tables[i] =
          find_strides_of_table(*tensors[i].tensor, whole.size(), reduced, strides[i]);
    } else {
      find_strides(*tensors[i].tensor, tensors[i].extent, whole.size(), reduced, strides[i]);
    }
    problem.data[i] = static_cast<std::byte*>(tensors[i].tensor->data);
    problem.strides[i] = {has_columns(program.extent(i)) ? 1 : 0, {}};
    if (program.has_parts && !program.part(i).is_whole())
      move_to_part(problem, i, whole[reduced.end - 1], strides[i][reduced.end - 1]);
    if (has_own_axis(program.extent(i)) && !whole.empty())
      problem.strides[i].column = strides[i][reduced.end - 1];
  }

  AxisStrides index_steps{};
  if (program.uses_element_index) {
    find_strides({.shape = whole}, Extent::element, whole.size(), reduced, index_steps);
    problem.axes.element_index.column = 1;
    for (std::size_t i = reduced.end; i < whole.size(); ++i)
      problem.axes.element_index.column *= whole[i];
  }

  AxisStrides row_steps{};
  std::int64_t rows_after = program.uses_row_index ? 1 : 0;
  for (std::size_t i = whole.size(); rows_after > 0 && i-- > 0;) {
    if (!reduced.has(i)) row_steps[i] = std::exchange(rows_after, rows_after * whole[i]);
  }

  // The rows that a broadcast sum adds up must follow each other.
  std::bitset<kMaxRank> tells_sets;
  for (std::size_t i = 0; program.has_broadcast_sums && i < tensors.size(); ++i) {
    for (std::size_t axis = 0; program.is_broadcast_sum(i) && axis < whole.size(); ++axis)
      tells_sets[axis] = tells_sets[axis] || strides[i][axis] != 0;
  }
  const auto rank_of = [&](std::size_t axis) {
    return std::pair(tells_sets.test(axis), distance_of(strides[program.leader][axis]));
  };
  std::array<std::size_t, kMaxRank> order;
  std::size_t others = 0;
  std::size_t last_other = kMaxRank;
  problem.rows = problem.width = 1;
  for (std::size_t i = whole.size(); i-- > 0;) {
    (reduced.has(i) ? problem.width : problem.rows) *= whole[i];
    if (reduced.has(i)) continue;
    if (last_other == kMaxRank) problem.axes.height = whole[last_other = i];
    if (whole[i] == 1) continue;
    std::size_t at = others++;
    for (; at > 0 && rank_of(i) < rank_of(order[at - 1]); --at) order[at] = order[at - 1];
    order[at] = i;
  }

  // An axis merges into the one before it where it continues that in every operand, and in `row`.
  RowAxes& axes = problem.axes;
  for (std::size_t k = 0; k < others; ++k) {
    const std::size_t next = order[k];
    const std::int64_t row_step = program.uses_row && next == last_other ? 1 : 0;
    std::int64_t last = axes.count - 1;
    bool continues = k > 0 && axes.row.rows[last] * axes.sizes[last] == row_step &&
                     axes.element_index.rows[last] * axes.sizes[last] == index_steps[next] &&
                     axes.row_index.rows[last] * axes.sizes[last] == row_steps[next];
    for (std::size_t i = 0; continues && i < tensors.size(); ++i)
      continues = problem.strides[i].rows[last] * axes.sizes[last] == strides[i][next];
    if (continues) {
      axes.sizes[last] *= whole[next];
      continue;
    }
    // A tile may lie along the first axis, so that is within a set, even if it has only one row.
    if (k > 0 || tells_sets[next]) last = axes.count++;
    axes.sizes[last] = whole[next];
    axes.row.rows[last] = row_step;
    axes.element_index.rows[last] = index_steps[next];
    axes.row_index.rows[last] = row_steps[next];
    for (std::size_t i = 0; i < tensors.size(); ++i)
      problem.strides[i].rows[last] = strides[i][next];
  }
  if (problem.width <= 1) axes.element_index.column = 1;
  // A broadcast sum may have columns where the call has none.
  if (problem.width > 1 || program.has_broadcast_sums)
    arrange_columns(problem, whole, reduced, std::span(strides).first(tensors.size()));
}

}  // namespace rowjit
