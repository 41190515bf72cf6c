// Rows at any address, for a program that adds nothing up, so that any thread may take any column.
// The tile is shifted until one operand's packs are aligned. A pack that is not aligned in its own
// operand, or that hangs over an end of the row, moves one element at a time.
#ifndef ROWJIT_SHIFTED_CUH
#define ROWJIT_SHIFTED_CUH

#include "direct.cuh"

namespace rowjit::device {

// A row's first piece then starts before column 0.
template <class Schedule, class T>
ROWJIT_DEVICE void shift_to_packs(Tile<Schedule>& tile, const T* row) {
  tile.first_column -= i64(bit_cast<u64>(row) / sizeof(T) % Schedule::kPack);
  tile.length = int(minimum<i64>(tile.width - tile.first_column, kChunkLength<Schedule>));
}

// Which of a thread's elements lie in the row, and before the column `end`.
template <class Schedule>
class PackBounds {
 public:
  ROWJIT_DEVICE PackBounds(const Tile<Schedule>& tile, i64 end)
      : begin_(tile.column(0) < 0 ? int(-tile.column(0)) : 0),
        end_(tile.has_row() ? tile.length_before(minimum(end, tile.width)) - tile.place_of(0) : 0) {
  }

  ROWJIT_DEVICE bool has(int i) const {
    const int step = Tile<Schedule>::step_to(i);
    return (i >= Schedule::kPack || step >= begin_) && step < end_;
  }
  ROWJIT_DEVICE bool has_pack(int first) const {
    return has(first) && has(first + Schedule::kPack - 1);
  }

 private:
  int begin_;
  int end_;
};

template <class Schedule, class T>
class ShiftedInput : public HeldPacks<Schedule, T> {
  using Held = HeldPacks<Schedule, T>;

 public:
  ROWJIT_DEVICE ShiftedInput(const Tile<Schedule>& tile, const T* row, i64 stride,
                             i64 end = highest<i64>()) {
    const PackBounds<Schedule> bounds(tile, end);
    const T* first = row + tile.column(0) * stride;
    const bool is_aligned = stride == 1 && bit_cast<u64>(first) % Held::kBytes == 0;
    Held::load_where(first, tile.reuse, [&](int i) { return is_aligned && bounds.has_pack(i); });
#pragma unroll
    for (int pack = 0; pack < Tile<Schedule>::kElementsPerThread; pack += Schedule::kPack) {
      if (is_aligned && bounds.has_pack(pack)) continue;
#pragma unroll
      for (int i = pack; i < pack + Schedule::kPack; ++i)
        Held::put(i, bounds.has(i) ? load_bits(first + tile.step_to(i) * stride) : 0);
    }
  }
};

template <class Schedule, class T>
class ShiftedOutput {
  static constexpr int kBytes = Schedule::kPack * sizeof(T);

 public:
  ROWJIT_DEVICE ShiftedOutput(const Tile<Schedule>& tile, T* row)
      : first_(row + tile.column(0)), bounds_(tile, tile.width) {}

  // Elements come in order, and a pack is stored with its last one.
  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) {
    const int at = i % Schedule::kPack;
    filling_.set(at, value);
    if (at < Schedule::kPack - 1) return;
    T* to = first_ + Tile<Schedule>::step_to(i - at);
    if (bit_cast<u64>(first_) % kBytes == 0 && bounds_.has_pack(i - at))
      return store_columns<kBytes>(true, to, filling_.pack, Reuse::maybe);
#pragma unroll
    for (int k = 0; k < Schedule::kPack; ++k) {
      if (bounds_.has(i - at + k)) store_bits(to + k, bits_at<T>(filling_.pack, k));
    }
  }

 private:
  T* first_;
  PackBounds<Schedule> bounds_;
  FillingPack<T> filling_;
};

// An input with one value a column, where the tile takes dense rows as a single long one.
template <class Schedule, class T>
class RepeatedInput {
 public:
  ROWJIT_DEVICE RepeatedInput(const Tile<Schedule>& tile, const T* data, u64 width)
      : tile_(tile), data_(data), width_(width) {}

  // The elements of a pack come in order.
  ROWJIT_DEVICE auto operator[](int i) {
    // The first pack may start before column 0, by less than its length.
    if (i % Schedule::kPack == 0) at_ = (tile_.column(i) + Schedule::kPack * width_) % width_;
    const auto value = load_value(data_ + at_);
    at_ = at_ + 1 == width_ ? 0 : at_ + 1;
    return value;
  }

 private:
  Tile<Schedule> tile_;
  const T* data_;
  u64 width_;
  u64 at_ = 0;
};

}  // namespace rowjit::device

#endif
