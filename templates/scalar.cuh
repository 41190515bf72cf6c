// Operands at any stride: each thread moves its own elements, one at a time.
#ifndef ROWJIT_SCALAR_CUH
#define ROWJIT_SCALAR_CUH

#include "steps.cuh"

namespace rowjit::device {

template <class Schedule, class T, class Stride>
class ScalarInput {
 public:
  ROWJIT_DEVICE ScalarInput(const Tile<Schedule>& tile, const T* row, Stride stride) {
    load_where(tile, row, stride, [&](int i) { return tile.has_row() && tile.holds(i); });
  }

  // Reads no column from `end` on.
  ROWJIT_DEVICE ScalarInput(const Tile<Schedule>& tile, const T* row, Stride stride, i64 end) {
    const int rest = tile.has_row() ? tile.length_before(end) - tile.place_of(0) : 0;
    load_where(tile, row, stride, [&](int i) { return tile.step_to(i) < rest; });
  }

  ROWJIT_DEVICE auto operator[](int i) const { return widen<T>(bits_[i]); }

 private:
  template <class IsWanted>
  ROWJIT_DEVICE void load_where(const Tile<Schedule>& tile, const T* row, Stride stride,
                                IsWanted is_wanted) {
    const Steps steps(row, tile.column(0), stride);
#pragma unroll
    for (int i = 0; i < Tile<Schedule>::kElementsPerThread; ++i)
      bits_[i] = load_element<sizeof(T)>(is_wanted(i), steps[tile.step_to(i)]);
  }

  Bits<T> bits_[Tile<Schedule>::kElementsPerThread];
};

template <class Schedule, class T, class Stride>
class ScalarOutput {
 public:
  ROWJIT_DEVICE ScalarOutput(const Tile<Schedule>& tile, T* row, Stride stride)
      : tile_(tile), steps_(row, tile.column(0), stride) {}

  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) const {
    store_element<sizeof(T)>(tile_.has_row() && tile_.holds(i), steps_[tile_.step_to(i)],
                             narrow<T>(value));
  }

 private:
  Tile<Schedule> tile_;
  Steps<T, Stride> steps_;
};

}  // namespace rowjit::device

#endif
