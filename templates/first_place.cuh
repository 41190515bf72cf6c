// The first column of a row's maximum, or of a NaN. A part of a row finds the place of its own
// maximum, and that counts if the maximum turns out to be the row's.
#ifndef ROWJIT_FIRST_PLACE_CUH
#define ROWJIT_FIRST_PLACE_CUH

#include "tile.cuh"

namespace rowjit::device {

template <class T>
ROWJIT_DEVICE bool is_maximum(T value, T maximum) {
  return value == maximum || value != value;  // NOLINT(misc-redundant-expression): true for NaN
}

template <class T>
ROWJIT_DEVICE i64 place_if_maximum(i64 place, T value, T maximum) {
  return is_maximum(value, maximum) ? place : highest<i64>();
}

// It counts from the thread's first column, so that each element costs no 64-bit arithmetic.
class FirstPlace {
  static constexpr int kNone = 1 << 30;

 public:
  template <class Schedule, class T>
  ROWJIT_DEVICE void look_at(const Tile<Schedule>& tile, int i, T value, T maximum) {
    if (tile.holds(i) && is_maximum(value, maximum)) step_ = minimum(step_, tile.step_to(i));
  }

  template <class Schedule>
  ROWJIT_DEVICE i64 column(const Tile<Schedule>& tile) const {
    return step_ == kNone ? highest<i64>() : tile.column(0) + step_;
  }

 private:
  int step_ = kNone;
};

}  // namespace rowjit::device

#endif
