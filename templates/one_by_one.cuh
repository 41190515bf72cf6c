// Moves a tile of any strides between global and shared memory, one element at a time.
#ifndef ROWJIT_ONE_BY_ONE_CUH
#define ROWJIT_ONE_BY_ONE_CUH

#include "steps.cuh"

namespace rowjit::device {

// The columns of a row are dealt to its threads one by one. place_of(step) is the place in shared
// memory of the column that lies `step` after the thread's first.
template <class Schedule, class T, class PlaceOf>
ROWJIT_DEVICE void load_one_by_one(const Tile<Schedule>& tile, const T* row, i64 stride,
                                   PlaceOf place_of) {
  constexpr int kCount = Tile<Schedule>::kElementsPerThread;
  constexpr int kBatches = (kCount + 31) / 32;
  constexpr int kBatch = (kCount + kBatches - 1) / kBatches;
  const Steps steps(row, tile.first_column + tile.thread_in_row(), stride);
  const int rest = tile.has_row() ? tile.length - tile.thread_in_row() : 0;
#pragma unroll
  for (int first = 0; first < kCount; first += kBatch) {
    Bits<T> bits[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int step = (first + i) * Schedule::kThreadsPerRow;
      if (first + i < kCount) bits[i] = load_element<sizeof(T)>(step < rest, steps[step]);
    }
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
  const Steps steps(row, tile.first_column + tile.thread_in_row(), stride);
  const int rest = tile.has_row() ? tile.length - tile.thread_in_row() : 0;
#pragma unroll
  for (int step = 0; step < kChunkLength<Schedule>; step += Schedule::kThreadsPerRow)
    store_element<sizeof(T)>(step < rest, steps[step], load_shared<sizeof(T)>(place_of(step)));
}

}  // namespace rowjit::device

#endif
