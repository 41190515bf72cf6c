// Values that a row has one of for each of its picks. Each is a function of the pick's number.
// The lanes of a warp call such a function together, for neighbouring picks,
// and each warp of a row works out for itself what it needs.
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

// How many picks a row has. In a round, each of so many lanes takes one, and any further lanes of
// the row do the same again.
template <class Schedule, int Most>
struct PickCount {
  static constexpr int kLanes = Most >= Tile<Schedule>::kLanes ? Tile<Schedule>::kLanes : Most;
  static constexpr bool kIsOneRound = Most == kLanes;
  static_assert((Most & (Most - 1)) == 0);

  int count;

  static ROWJIT_DEVICE int lane() { return int(thread_index() % kLanes); }

  // The lane's pick in the first round.
  ROWJIT_DEVICE int own() const { return minimum(lane(), count - 1); }

  // Calls visit(first) for each round from `first` to `end`, which are `step` apart.
  template <class Visit>
  static ROWJIT_DEVICE void for_each_round(int first, int end, int step, Visit visit) {
    if constexpr (kIsOneRound) {
      visit(0);
    } else {
      for (; first < end; first += step) visit(first);
    }
  }
};

template <int Most, class Schedule>
ROWJIT_DEVICE PickCount<Schedule, Most> picks_of(const Tile<Schedule>& /*tile*/, int count) {
  return {count};
}

template <class Reduction, class Count, class ValueOf>
ROWJIT_DEVICE auto value_in_round(int first, Count picks, ValueOf value_of) {
  const int j = first + picks.lane();
  const auto value = value_of(minimum(j, picks.count - 1));
  return j < picks.count ? value : Reduction::template identity<decltype(value_of(0))>();
}

// Of the picks from `first` on.
template <class Reduction, class Count, class ValueOf>
ROWJIT_DEVICE auto reduce_picks(Count picks, ValueOf value_of, int first = 0) {
  auto result = Reduction::template identity<decltype(value_of(0))>();
  picks.for_each_round(first, picks.count, Count::kLanes, [&](int round) {
    result = Reduction::combine(result, value_in_round<Reduction>(round, picks, value_of));
  });
  return reduce_lanes<Reduction, Count::kLanes>(result);
}

template <class Reduction, class Count, class ValueOf>
ROWJIT_DEVICE auto scan_picks(Count picks, ValueOf value_of) {
  return [=](int j) {
    const int first = Count::kIsOneRound ? 0 : j - j % Count::kLanes;
    const auto own = value_in_round<Reduction>(first, picks, value_of);
    auto total = own;
    const auto result = Reduction::combine(scan_lanes<Reduction, Count::kLanes>(total), own);
    if constexpr (Count::kIsOneRound) {
      return result;
    } else if constexpr (kRunsBackward<Reduction>) {
      return Reduction::combine(reduce_picks<Reduction>(picks, value_of, first + Count::kLanes),
                                result);
    } else {
      return Reduction::combine(reduce_picks<Reduction>(Count{first}, value_of), result);
    }
  };
}

template <class Schedule, class Count, class T, class ValueOf>
ROWJIT_DEVICE void store_picks(const Tile<Schedule>& tile, Count picks, T* row, i64 stride,
                               ValueOf value_of) {
  const int lane = tile.thread_in_row() % tile.kLanes;
  const int start = tile.thread_in_row() - lane;
  if (tile.first_column > 0 || (start > 0 && start >= picks.count)) return;
  picks.for_each_round(start, picks.count, Schedule::kThreadsPerRow, [&](int first) {
    const auto value = value_of(minimum(first + picks.lane(), picks.count - 1));
    if (first + lane < picks.count && tile.has_row())
      store_bits(row + (first + lane) * stride, narrow<T>(value));
  });
}

// For each of a thread's elements, the sum of the values of those picks that name its column. They
// are added in the order of the picks.
template <class Schedule, class T>
class Scattered {
  static constexpr int kLanes = Tile<Schedule>::kLanes;

 public:
  template <class Count, class ValueOf, class ColumnOf>
  ROWJIT_DEVICE Scattered(const Tile<Schedule>& tile, Count picks, ValueOf value_of,
                          ColumnOf column_of) {
    const int lane = int(thread_index() % kLanes);
    picks.for_each_round(0, picks.count, kLanes, [&](int first) {
      const int j = minimum(first + picks.lane(), picks.count - 1);
      const u64 place = u64(column_of(j)) - u64(tile.first_column);
      const int own = first + lane < picks.count && is_of_warp(tile, place) ? int(place) : -1;
      u32 senders = lanes_where(own >= 0);
      if (senders == 0) return;
      const T value = value_of(j);
      // The rows of a warp go through their picks side by side.
#pragma unroll
      for (int half = 16; half >= kLanes; half /= 2) senders |= senders >> half;
      for (senders &= ~0U >> (32 - kLanes); senders != 0; senders &= senders - 1) {
        const int apart = lowest_bit(senders) ^ lane;
        add(shuffle_xor(own, apart) - tile.place_of(0), shuffle_xor(value, apart));
      }
    });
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
