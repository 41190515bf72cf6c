// Inputs with one value a column. All rows share them, so they stay in the cache, and a thread
// loads each only as it needs it: registers are better spent on rows in flight. An input that many
// rows may share, as it is broadcast, can be read in the same way.
#ifndef ROWJIT_COLUMN_INPUTS_CUH
#define ROWJIT_COLUMN_INPUTS_CUH

#include "direct.cuh"
#include "steps.cuh"

namespace rowjit::device {

template <class Schedule, class T, class Stride>
class ColumnInput {
  static constexpr int kPerLoad = HeldPacks<Schedule, T>::kPerLoad;

 public:
  ROWJIT_DEVICE ColumnInput(const Tile<Schedule>& tile, const T* data, Stride stride)
      : tile_(tile), data_(data), steps_(data, tile.column(0), stride) {}

  // The elements of a pack come in order.
  ROWJIT_DEVICE auto operator[](int i) {
    if constexpr (Schedule::kIsDirect) {
      if (i % kPerLoad == 0)
        load_columns<kPerLoad * sizeof(T)>(true, data_ + tile_.column(0) + tile_.step_to(i), pack_,
                                           Reuse::maybe);
      return unpack<T>(pack_, i % kPerLoad);
    } else {
      return widen<T>(load_element<sizeof(T)>(tile_.holds(i), steps_[tile_.step_to(i)]));
    }
  }

 private:
  Tile<Schedule> tile_;
  const T* data_;
  Steps<const T, Stride> steps_;
  Pack pack_ = {};
};

// For an aligned row that is read late. If each row has its own, it comes into the L2 cache now.
template <class Schedule, class T>
ROWJIT_DEVICE void prefetch_unless_shared(const Tile<Schedule>& tile, const T* row,
                                          i64 row_stride) {
  if (row_stride == 0 || !tile.has_row()) return;
#pragma unroll
  for (int i = 0; i < Tile<Schedule>::kElementsPerThread; i += Schedule::kPack) {
    if (tile.holds(i)) prefetch_line(row + tile.column(i));
  }
}

// Out of range it is NaN, or 0 for integers.
template <class T, class Stride>
ROWJIT_DEVICE auto look_up(const T* data, Stride stride, i64 column, i64 width) {
  using Value = decltype(load_value(data));
  if (column >= 0 && column < width) return load_value(data + column * stride);
  if constexpr (kIsSame<Value, float> || kIsSame<Value, double>) {
    return not_a_number<Value>();
  } else {
    return Value{};
  }
}

// For a thread that has a single column.
template <class Value>
class OneColumn {
 public:
  ROWJIT_DEVICE explicit OneColumn(Value value) : value_(value) {}
  ROWJIT_DEVICE Value operator[](int /*i*/) const { return value_; }

 private:
  Value value_;
};

}  // namespace rowjit::device

#endif
