// Moves a tile of any strides between global and shared memory, one element at a time.
#ifndef ROWJIT_ONE_BY_ONE_CUH
#define ROWJIT_ONE_BY_ONE_CUH

#include "tile.cuh"

namespace rowjit::device {

// The columns of a row are dealt to its threads one by one. This calls visit(i, exists, address)
// for `Count` of a thread's columns, from its `first` on.
template <int Count, class Schedule, class T, class Visit>
ROWJIT_DEVICE void for_each_dealt(const Tile<Schedule>& tile, int first, T* row, i64 stride,
                                  Visit visit) {
  const i64 bytes = stride * i64{sizeof(T)};
  const int column = tile.thread_in_row() + first * Schedule::kThreadsPerRow;
  const int rest = tile.has_row() ? tile.length - column : 0;
  T* const own = bytes_after(row, (tile.first_column + column) * bytes);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const int step = i * Schedule::kThreadsPerRow;
    visit(i, step < rest, bytes_after(own, step * bytes));
  }
}

// place_of(step) is the place in shared memory of the column `step` after the thread's first.
template <class Schedule, class T, class PlaceOf>
ROWJIT_DEVICE void load_one_by_one(const Tile<Schedule>& tile, const T* row, i64 stride,
                                   PlaceOf place_of) {
  constexpr int kCount = Tile<Schedule>::kElementsPerThread;
  constexpr int kBatch = kCount <= 32 ? kCount : (kCount + kCount / 32) / (kCount / 32 + 1);
#pragma unroll
  for (int first = 0; first < kCount; first += kBatch) {
    Bits<T> bits[kBatch];
    for_each_dealt<kBatch>(tile, first, row, stride, [&](int i, bool exists, const T* from) {
      if (first + i < kCount) bits[i] = exists ? load_bits(from) : 0;
    });
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i < kCount)
        store_shared<sizeof(T)>(place_of((first + i) * Schedule::kThreadsPerRow), bits[i]);
    }
  }
}

template <class Schedule, class T, class PlaceOf>
ROWJIT_DEVICE void store_one_by_one(const Tile<Schedule>& tile, T* row, i64 stride,
                                    PlaceOf place_of) {
  for_each_dealt<Tile<Schedule>::kElementsPerThread>(
      tile, 0, row, stride, [&](int i, bool exists, T* to) {
        const Bits<T> bits = load_shared<sizeof(T)>(place_of(i * Schedule::kThreadsPerRow));
        if (exists) store_bits(to, bits);
      });
}

}  // namespace rowjit::device

#endif
