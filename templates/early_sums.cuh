// Sums across rows that the rows themselves need, such as the number of targets that are not
// ignored. They take no element of a row, so a small kernel makes them first, with a thread for
// each row.
#ifndef ROWJIT_EARLY_SUMS_CUH
#define ROWJIT_EARLY_SUMS_CUH

#include "tile.cuh"

namespace rowjit::device {

constexpr int kEarlyThreads = 1024;

struct EarlySchedule {
  static constexpr int kThreadsPerRow = 1;
  static constexpr int kRowsPerBlock = kEarlyThreads;
  static constexpr bool kIsDirect = false;
  static constexpr bool kAcrossRows = false;
  static constexpr int kPack = 1;
  static constexpr int kTrips = 1;
};

ROWJIT_DEVICE Tile<EarlySchedule> tile_of_early_rows(i64 rows, i64 at) {
  return {0, at * kEarlyThreads, int(minimum<i64>(rows - at * kEarlyThreads, kEarlyThreads)), 0, 0};
}

// src/lower/row_sums.cpp gives these fields. Each sum has a word for each part, and its total takes
// the first.
struct EarlySpace {
  u64* data;
  u32 parts;

  // Adds up the threads' values as this block's part.
  template <class T>
  ROWJIT_DEVICE void leave(int sum, T value) const {
    T* slots = &shared_memory<T>();
    value = reduce_lanes<Sum, 32>(value);
    if (thread_index() % 32 == 0) store(slots + thread_index() / 32, value);
    sync_block();
    value = reduce_lanes<Sum, 32>(load(slots + thread_index() % 32));
    if (thread_index() == 0) store(place<T>(sum, block_index()), value);
    sync_block();
  }

  // For a launch of one block.
  template <class T>
  ROWJIT_DEVICE void merge(int sum) const {
    leave<T>(sum, thread_index() < parts ? load(place<T>(sum, thread_index())) : 0);
  }

  template <class T>
  ROWJIT_DEVICE T total(int sum) const {
    return load(place<T>(sum, 0));
  }

  template <class T>
  ROWJIT_DEVICE T* place(int sum, u32 part) const {
    return reinterpret_cast<T*>(data + sum * parts + part);
  }
};

}  // namespace rowjit::device

#endif
