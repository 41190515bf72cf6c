// Values that a row has one of for each of its picks. Each is a function of the pick's number, and
// takes no register until it is needed. The lanes of a warp call such a function together, for
// neighbouring picks, and each warp of a row works out for itself what it needs.
#ifndef ROWJIT_PICKS_CUH
#define ROWJIT_PICKS_CUH

#include "tile.cuh"

namespace rowjit::device {

// The columns that a top_k has picked.
template <class Column>
struct PickList {
  const Column* columns;

  ROWJIT_DEVICE i64 operator()(int j) const { return load(columns + j); }
};

template <class Column, int Most>
struct PickSlots {
  Column columns[Most];

  ROWJIT_DEVICE PickList<Column> list() const { return {columns}; }
};

template <class Schedule, class T>
ROWJIT_DEVICE auto input_for_picks(const Tile<Schedule>& tile, const T* row, i64 stride) {
  return [=, has_row = tile.has_row()](int j) {
    return widen<T>(has_row ? load_bits(row + j * stride) : 0);
  };
}

// Out of range it is NaN, or 0 for integers.
template <class Row>
ROWJIT_DEVICE auto take(const Row& row, i64 column, i64 width) {
  using T = decltype(row.at(0));
  if (u64(column) < u64(width)) return row.at(column);
  if constexpr (kIsSame<T, i64>) {
    return T{0};
  } else {
    return not_a_number<T>();
  }
}

// This lane's value in the round of picks that starts with `first`.
template <class Reduction, int Lanes, class ValueOf>
ROWJIT_DEVICE auto value_in_round(int first, int count, ValueOf value_of) {
  const int j = first + int(thread_index() % Lanes);
  const auto value = value_of(minimum(j, count - 1));
  return j < count ? value : Reduction::template identity<decltype(value_of(0))>();
}

template <class Reduction, int Lanes, class ValueOf>
ROWJIT_DEVICE auto reduce_rounds(int first, int end, ValueOf value_of) {
  auto result = Reduction::template identity<decltype(value_of(0))>();
  for (; first < end; first += Lanes)
    result = Reduction::combine(result, value_in_round<Reduction, Lanes>(first, end, value_of));
  return reduce_lanes<Reduction, Lanes>(result);
}

template <class Reduction, class Schedule, class ValueOf>
ROWJIT_DEVICE auto reduce_picks(const Tile<Schedule>& /*tile*/, int count, ValueOf value_of) {
  return reduce_rounds<Reduction, Tile<Schedule>::kLanes>(0, count, value_of);
}

template <class Reduction, class Schedule, class ValueOf>
ROWJIT_DEVICE auto scan_picks(const Tile<Schedule>& /*tile*/, int count, ValueOf value_of) {
  return [=](int j) {
    constexpr int kLanes = Tile<Schedule>::kLanes;
    const int first = j - j % kLanes;
    const auto own = value_in_round<Reduction, kLanes>(first, count, value_of);
    auto total = own;
    const auto result = Reduction::combine(scan_lanes<Reduction, kLanes>(total), own);
    if (count <= kLanes) return result;
    return Reduction::combine(
        kRunsBackward<Reduction> ? reduce_rounds<Reduction, kLanes>(first + kLanes, count, value_of)
                                 : reduce_rounds<Reduction, kLanes>(0, first, value_of),
        result);
  };
}

template <class Schedule, class T, class ValueOf>
ROWJIT_DEVICE void store_picks(const Tile<Schedule>& tile, int count, T* row, i64 stride,
                               ValueOf value_of) {
  constexpr int kLanes = Tile<Schedule>::kLanes;
  if (tile.first_column > 0) return;
  for (int first = tile.thread_in_row() / kLanes * kLanes; first < count;
       first += Schedule::kThreadsPerRow) {
    const int j = first + int(thread_index() % kLanes);
    const auto value = value_of(minimum(j, count - 1));
    if (j < count && tile.has_row()) store_bits(row + j * stride, narrow<T>(value));
  }
}

// For each of a thread's elements, the sum of the values of those picks that name its column. They
// are added in the order of the picks.
template <class Schedule, class T>
class Scattered {
  static constexpr int kLanes = Tile<Schedule>::kLanes;

 public:
  template <class ValueOf, class ColumnOf>
  ROWJIT_DEVICE Scattered(const Tile<Schedule>& tile, int count, ValueOf value_of,
                          ColumnOf column_of) {
    const int lane = int(thread_index() % kLanes);
    for (int first = 0; first < count; first += kLanes) {
      const int j = minimum(first + lane, count - 1);
      const u64 place = u64(column_of(j)) - u64(tile.first_column);
      const int own = first + lane < count && is_of_warp(tile, place) ? int(place) : -1;
      u32 senders = lanes_where(own >= 0);
      if (senders == 0) continue;
      const T value = value_of(j);
      // The rows of a warp go through their picks side by side.
#pragma unroll
      for (int half = 16; half >= kLanes; half /= 2) senders |= senders >> half;
      for (senders &= ~0U >> (32 - kLanes); senders != 0; senders &= senders - 1) {
        const int apart = lowest_bit(senders) ^ lane;
        add(shuffle_xor(own, apart) - tile.place_of(0), shuffle_xor(value, apart));
      }
    }
  }

  ROWJIT_DEVICE T operator[](int i) const { return sums_[i]; }

 private:
  static ROWJIT_DEVICE bool is_of_warp(const Tile<Schedule>& tile, u64 place) {
    return place < u64(maximum(tile.length, 0)) &&
           int(place) % tile.kColumnsPerTrip / (kLanes * Schedule::kPack) ==
               tile.thread_in_row() / kLanes;
  }

  ROWJIT_DEVICE void add(int step, T value) {
#pragma unroll
    for (int i = 0; i < Tile<Schedule>::kElementsPerThread; ++i) {
      if (step == Tile<Schedule>::step_to(i)) sums_[i] = Sum::combine(sums_[i], value);
    }
  }

  T sums_[Tile<Schedule>::kElementsPerThread] = {};
};

}  // namespace rowjit::device

#endif
