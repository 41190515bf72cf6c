// Where rows lie in operands that are not dense. The structs are as in src/ir/problem.hpp.
#ifndef ROWJIT_STRIDES_CUH
#define ROWJIT_STRIDES_CUH

#include "tile.cuh"

namespace rowjit::device {

constexpr int kMaxRowAxes = 8;

struct Strides {
  i64 column;
  i64 rows[kMaxRowAxes];
};

struct RowAxes {
  i64 height;
  i64 count;
  i64 outer_column_axes;
  i64 inner_width;
  u64 inner_reciprocal;
  i64 sizes[kMaxRowAxes];
  Strides row;
  Strides element_index;
  Strides row_index;
};

struct RowDivisors {
  u64 reciprocals[2];
  u32 sizes[2];
  u32 axes;
};

inline ROWJIT_DEVICE_CALLED i64 offset_across_axes(const RowAxes* axes, const Strides* strides,
                                                   u64 column) {
  u64 size = axes->inner_width;
  i64 offset = i64(column % size) * strides->column;
#pragma unroll 1
  for (i64 axis = axes->count; axis < axes->count + axes->outer_column_axes; ++axis) {
    column /= size;
    size = axes->sizes[axis];
    offset += i64(column % size) * strides->rows[axis];
  }
  return offset;
}

// Stands in for the stride along a row that may span several axes.
struct ScatteredColumns {
  const RowAxes* axes;
  const Strides* strides;

  friend ROWJIT_DEVICE i64 operator*(i64 column, const ScatteredColumns& columns) {
    if (columns.axes->outer_column_axes == 0) return column * columns.strides->column;
    return offset_across_axes(columns.axes, columns.strides, column);
  }
};

// Divides by the number whose reciprocal is given, as in RowAxes.
ROWJIT_DEVICE u32 quotient(u32 dividend, u64 reciprocal) {
  u32 low = 0;
  u32 high = 0;
  multiply_wide(dividend, u32(reciprocal), low, high);
  return u32((u64{dividend} * u32(reciprocal >> 32) + high) >> 32);
}

// Stands in for the stride of a row that spans at most two axes, and has fewer than 2^32 columns.
struct TwoAxes {
  i64 inner;  // The stride along the inner axis.
  i64 jump;   // What each step along the outer one adds to that.
  u64 reciprocal;

  friend ROWJIT_DEVICE i64 operator*(i64 column, const TwoAxes& axes) {
    const auto outer = quotient(u32(column), axes.reciprocal);
    return i64{u32(column)} * axes.inner + i64{outer} * axes.jump;
  }
};

template <int Operands>
struct Layout {
  RowAxes axes;
  Strides operands[Operands];

  ROWJIT_DEVICE ScatteredColumns columns(int operand) const { return {&axes, operands + operand}; }

  ROWJIT_DEVICE TwoAxes two_axes(int operand) const {
    const Strides& own = operands[operand];
    return {own.column, own.rows[axes.count] - axes.inner_width * own.column,
            axes.inner_reciprocal};
  }
};

// The places in a tile where its rows, which lie side by side, go on with the next step along their
// second axis. They are so close together that a float counts them exactly.
struct Seams {
  int apart = 0;  // It is 0 if the tile has none.
  int since = 0;  // The rows from the last one to the thread's own.

  // In elements, from the thread's row to the one that is so many after it.
  ROWJIT_DEVICE i64 distance(const Strides& strides, int rows) const {
    const float place = (float(since + rows) + 0.5F) * fast_reciprocal(float(apart));
    const int seams = apart > 0 ? int(floor(place)) : 0;
    return (rows - seams * apart) * strides.rows[0] + seams * strides.rows[1];
  }
};

// The offset of a thread's row in each operand, in elements.
template <int Operands>
struct RowOffsets {
  i64 of[Operands] = {};
  i64 row = 0;
  i64 element_index = 0;
  i64 row_index = 0;
  Seams seams;

  template <class Schedule>
  ROWJIT_DEVICE RowOffsets(const Tile<Schedule>& tile, const RowDivisors& divisors,
                           const Layout<Operands>& layout) {
    // Without seams, rows side by side are all on the first axis, also those past its end.
    const int on_first_axis = Schedule::kAcrossRows && !tile.has_seams ? tile.row_in_block() : 0;
    const u64 number = tile.row() - on_first_axis;
    if (__builtin_expect(divisors.axes > 0, 1)) {
      move_along_few(layout, divisors, u32(number), tile.has_seams);
    } else {
      move_along_any(layout, number, tile.has_seams);
    }
    if (Schedule::kAcrossRows) move(layout, 0, on_first_axis);
  }

  ROWJIT_DEVICE void move_along_few(const Layout<Operands>& layout, const RowDivisors& divisors,
                                    u32 number, bool has_seams) {
    const u32 outer = quotient(number, divisors.reciprocals[0]);
    const u32 steps = number - outer * divisors.sizes[0];
    move(layout, 0, steps);
    if (divisors.axes == 1) return;
    if (has_seams) seams = {int(divisors.sizes[0]), int(steps)};
    const u32 outermost = quotient(outer, divisors.reciprocals[1]);
    move(layout, 1, outer - outermost * divisors.sizes[1]);
    move(layout, 2, outermost);
  }

  ROWJIT_DEVICE void move_along_any(const Layout<Operands>& layout, u64 number, bool has_seams) {
    int axis = 0;
#pragma unroll 1
    for (; axis + 1 < int(layout.axes.count); ++axis) {
      const u64 outer = number / layout.axes.sizes[axis];
      const i64 steps = number - outer * layout.axes.sizes[axis];
      move(layout, axis, steps);
      if (has_seams) seams = {int(layout.axes.sizes[axis]), int(steps)};
      number = outer;
    }
    move(layout, axis, number);
  }

  ROWJIT_DEVICE void move(const Layout<Operands>& layout, int axis, i64 steps) {
    row += steps * layout.axes.row.rows[axis];
    element_index += steps * layout.axes.element_index.rows[axis];
    row_index += steps * layout.axes.row_index.rows[axis];
#pragma unroll
    for (int i = 0; i < Operands; ++i) of[i] += steps * layout.operands[i].rows[axis];
  }
};

}  // namespace rowjit::device

#endif
