#include "ops/rows.hpp"

#include <algorithm>
#include <cstdlib>

#include "support/shape.hpp"

namespace rowjit {
namespace {

// One axis of the call: its size, and each operand's stride along it, then that of `row`.
struct Axis {
  std::int64_t size = 1;
  std::array<std::int64_t, kMaxOperands + 1> strides{};
};
using Axes = std::array<Axis, kMaxRank>;

Axes axes_of(const Program& program, const Dims& whole, std::size_t reduced,
             std::span<const Tensor> tensors) {
  Axes axes;
  for (std::size_t i = 0; i < whole.size(); ++i) axes[i].size = whole[i];
  for (std::size_t operand = 0; operand < tensors.size(); ++operand) {
    const Tensor& tensor = tensors[operand];
    const Dims strides = strides_of(tensor);
    if (!has_rows(program.extent(operand))) {
      if (!strides.empty()) axes[reduced].strides[operand] = strides[0];
      continue;
    }
    const bool lacks_axis = !program.is_tiled(operand) && tensor.shape.size() < whole.size();
    std::size_t own = strides.size();
    for (std::size_t i = whole.size(); i-- > 0 && own > 0;) {
      if (i == reduced && lacks_axis) continue;
      if (tensor.shape[--own] != 1) axes[i].strides[operand] = strides[own];
    }
  }
  return axes;
}

bool continues(const Axis& inner, const Axis& outer) {
  return std::ranges::equal(inner.strides, outer.strides,
                            [&](std::int64_t a, std::int64_t b) { return a * inner.size == b; });
}

// Rows run fastest where the first operand's elements are nearest, and merge where all can.
std::size_t order_and_merge(Axes& axes, std::size_t count, std::size_t leader) {
  const auto distance = [&](const Axis& axis) {
    return static_cast<std::uint64_t>(std::abs(axis.strides[leader])) -
           1;  // A stride of 0 is last.
  };
  for (std::size_t i = 1; i < count; ++i) {
    for (std::size_t j = i; j > 0 && distance(axes[j]) < distance(axes[j - 1]); --j) {
      std::swap(axes[j], axes[j - 1]);
    }
  }
  std::size_t last = 0;
  for (std::size_t i = 1; i < count; ++i) {
    if (continues(axes[last], axes[i])) {
      axes[last].size *= axes[i].size;
    } else {
      axes[++last] = axes[i];
    }
  }
  return last + 1;
}

}  // namespace

void arrange_rows(Problem& problem, const Dims& whole, std::size_t axis,
                  std::span<const Tensor> tensors) {
  const Program& program = problem.program();
  const Axes all = axes_of(program, whole, axis, tensors);
  problem.width = all[axis].size;
  problem.rows = 1;

  Axes others;
  std::size_t count = 0;
  bool is_last_other = true;
  for (std::size_t i = whole.size(); i-- > 0;) {
    if (i == axis) continue;
    problem.rows *= whole[i];
    const bool gives_row_index = std::exchange(is_last_other, false);
    if (gives_row_index) problem.axes.height = whole[i];
    if (whole[i] == 1) continue;
    others[count] = all[i];
    others[count++].strides.back() = gives_row_index && program.uses_row_index ? 1 : 0;
  }
  count = order_and_merge(others, count, program.first_tiled_operand());

  problem.axes.count = static_cast<std::int64_t>(count);
  for (std::size_t i = 0; i < count; ++i) {
    problem.axes.sizes[i] = others[i].size;
    problem.axes.row_index.rows[i] = others[i].strides.back();
  }
  for (std::size_t operand = 0; operand < tensors.size(); ++operand) {
    problem.data[operand] = static_cast<std::byte*>(tensors[operand].data);
    Strides& strides = problem.strides[operand];
    if (has_columns(program.extent(operand)))
      strides.column = problem.width > 1 ? all[axis].strides[operand] : 1;
    for (std::size_t i = 0; i < count; ++i) strides.rows[i] = others[i].strides[operand];
  }
}

}  // namespace rowjit
