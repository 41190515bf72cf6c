#include "ops/rows.hpp"

#include <cstdlib>

namespace rowjit {
namespace {

// By axis of the call. Every call passes here, so only the entries that are used get a value.
using AxisStrides = std::array<std::int64_t, kMaxRank>;

// 0 where the operand does not vary.
void find_strides(const Tensor& tensor, Extent extent, std::size_t rank, std::size_t reduced,
                  AxisStrides& strides) {
  const bool has_all_axes = tensor.shape.size() == rank;
  std::size_t own = tensor.shape.size();
  std::int64_t dense = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    strides[axis] = 0;
    const bool is_kept = axis == reduced ? has_columns(extent) : has_rows(extent);
    if (own == 0 || !(is_kept || has_all_axes)) continue;
    const std::int64_t size = tensor.shape[--own];
    if (size != 1) strides[axis] = tensor.strides.empty() ? dense : tensor.strides[own];
    dense *= size;
  }
}

// Rows run fastest where the leading operand's elements are nearest. A stride of 0 comes last.
std::uint64_t distance_of(std::int64_t stride) {
  return static_cast<std::uint64_t>(std::abs(stride)) - 1;
}

}  // namespace

void arrange_rows(Problem& problem, const Dims& whole, std::size_t axis,
                  std::span<const Tensor* const> tensors) {
  const Program& program = problem.program();
  problem.width = whole.empty() ? 1 : whole[axis];
  std::array<AxisStrides, kMaxOperands> strides;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    find_strides(*tensors[i], program.extent(i), whole.size(), axis, strides[i]);
    problem.data[i] = static_cast<std::byte*>(tensors[i]->data);
    problem.strides[i] = {};
    if (has_columns(program.extent(i)))
      problem.strides[i].column = problem.width > 1 ? strides[i][axis] : 1;
  }

  const AxisStrides& leader = strides[program.leader];
  std::array<std::size_t, kMaxRank> order;
  std::size_t others = 0;
  std::size_t last_other = kMaxRank;
  problem.rows = 1;
  for (std::size_t i = whole.size(); i-- > 0;) {
    if (i == axis) continue;
    problem.rows *= whole[i];
    if (last_other == kMaxRank) problem.axes.height = whole[last_other = i];
    if (whole[i] == 1) continue;
    std::size_t at = others++;
    for (; at > 0 && distance_of(leader[i]) < distance_of(leader[order[at - 1]]); --at)
      order[at] = order[at - 1];
    order[at] = i;
  }

  // An axis merges into the one before it where it continues that in every operand, and in `row`.
  RowAxes& axes = problem.axes;
  for (std::size_t k = 0; k < others; ++k) {
    const std::size_t next = order[k];
    const std::int64_t row_step = program.uses_row_index && next == last_other ? 1 : 0;
    std::int64_t last = axes.count - 1;
    bool continues = k > 0 && axes.row_index.rows[last] * axes.sizes[last] == row_step;
    for (std::size_t i = 0; continues && i < tensors.size(); ++i)
      continues = problem.strides[i].rows[last] * axes.sizes[last] == strides[i][next];
    if (continues) {
      axes.sizes[last] *= whole[next];
      continue;
    }
    if (k > 0) last = axes.count++;
    axes.sizes[last] = whole[next];
    axes.row_index.rows[last] = row_step;
    for (std::size_t i = 0; i < tensors.size(); ++i)
      problem.strides[i].rows[last] = strides[i][next];
  }
}

}  // namespace rowjit
