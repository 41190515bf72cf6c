// Sums across rows, in a fixed order. A block takes one tile of rows after another, always in the
// same columns, and adds them up in registers. Each warp then leaves its part of the sums in a
// workspace, and a second kernel totals the parts.
#ifndef ROWJIT_ROW_SUMS_CUH
#define ROWJIT_ROW_SUMS_CUH

#include "tile.cuh"

namespace rowjit::device {

template <class T>
struct Parts {
  T* values;
  i64 length;  // Of each part: the width, or 1.
  i64 pitch;
};

// src/lower/row_sums.cpp gives these fields.
struct SumSpace {
  u8* data;
  u32 row_tiles;
  u32 parts;
  u32 columns_per_block;

  // The sums lie one after another.
  template <class T>
  ROWJIT_DEVICE Parts<T> take(i64 length, i64 pitch) {
    const Parts<T> taken{reinterpret_cast<T*>(data), length, pitch};
    data += parts * pitch * i64{sizeof(T)};
    return taken;
  }
};

// `chunks` neighbouring blocks hold a row between them, and the groups of them take turns.
struct Rounds {
  u32 chunks;

  ROWJIT_DEVICE u32 chunk() const { return block_index() % chunks; }
  ROWJIT_DEVICE u32 group() const { return block_index() / chunks; }
  ROWJIT_DEVICE u32 groups() const { return block_count() / chunks; }

  // The block that would hold this one's chunk of a tile of rows, if each tile had its own.
  ROWJIT_DEVICE u32 block_of(u32 row_tile, u32 side_by_side = 1) const {
    return (row_tile / side_by_side * chunks + chunk()) * side_by_side + row_tile % side_by_side;
  }

  // For dense rows that a block holds whole.
  template <class Schedule, class T>
  ROWJIT_DEVICE void prefetch_next(const Tile<Schedule>& tile, const T* first_row, i64 rows) const {
    constexpr int kRows = Schedule::kRowsPerBlock * Schedule::kRowTurns;
    constexpr int kPerLine = 128 / sizeof(T);
    const i64 next = tile.first_row + i64{groups()} * kRows;
    const int elements = int(minimum<i64>(rows - next, kRows)) * tile.length;
#pragma unroll
    for (int first = 0; first < kRows * kChunkLength<Schedule>; first += tile.kThreads * kPerLine) {
      const int at = first + int(thread_index()) * kPerLine;
      if (at < elements) prefetch_line(first_row + next * tile.length + at);
    }
  }
};

// One thread's sums: `Count` is the number of its elements, or 1 for one value a row.
template <class Schedule, class T, int Count>
class ThreadSums {
  static constexpr int kRowsInWarp =
      Schedule::kAcrossRows ? (Schedule::kRowsPerBlock < 32 ? Schedule::kRowsPerBlock : 32)
                            : 32 / Tile<Schedule>::kLanes;
  static constexpr int kThreadsToNextRow = Schedule::kAcrossRows ? 1 : Schedule::kThreadsPerRow;

 public:
  ROWJIT_DEVICE void add(const Tile<Schedule>& tile, int i, T term) {
    const T sum = Sum::combine(sums_[i], term);
    sums_[i] = tile.has_row() ? sum : sums_[i];
  }

  // What was added for columns past the end of a part is dropped here.
  ROWJIT_DEVICE void leave(const Rounds& rounds, const Parts<T>& parts) {
    const u32 row = thread_index() / kThreadsToNextRow % Schedule::kRowsPerBlock;
    const i64 part =
        i64{rounds.group()} * (Schedule::kRowsPerBlock / kRowsInWarp) + row / kRowsInWarp;
    const i64 first_column = i64{rounds.chunk()} * kChunkLength<Schedule>;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
#pragma unroll
      for (int rows = 1; rows < kRowsInWarp; rows *= 2) {
        sums_[i] = Sum::combine(sums_[i], shuffle_xor(sums_[i], rows * kThreadsToNextRow));
      }
      const i64 column = first_column + Tile<Schedule>::place_of(i);
      if (row % kRowsInWarp == 0 && column < parts.length) {
        store(parts.values + part * parts.pitch + column, sums_[i]);
      }
    }
  }

 private:
  T sums_[Count] = {};
};

template <class Schedule, class T>
using ColumnSums = ThreadSums<Schedule, T, Tile<Schedule>::kElementsPerThread>;

template <class Schedule, class T>
using SingleSum = ThreadSums<Schedule, T, 1>;

// A block of the second kernel holds neighbouring columns, whose threads share out the parts.
class TotalTile {
  static constexpr u32 kThreads = 1024;

  template <class T>
  struct Slots {
    T of[kThreads];
  };

 public:
  ROWJIT_DEVICE TotalTile(i64 width, const SumSpace& space)
      : width_(width), parts_(space.parts), columns_(space.columns_per_block) {}

  ROWJIT_DEVICE i64 column(int /*i*/) const {
    return i64{block_index()} * columns_ + thread_index() % columns_;
  }

  static ROWJIT_DEVICE int step_to(int /*i*/) { return 0; }

  // The first thread of each column gets its total.
  template <class T>
  ROWJIT_DEVICE T total(const Parts<T>& parts) const {
    const i64 own = parts.length == 1 ? 0 : column(0);
    const u32 end = own < parts.length ? parts_ : 0;
    T sum = 0;
#pragma unroll 8
    for (u32 part = thread_index() / columns_; part < end; part += kThreads / columns_) {
      sum = Sum::combine(sum, load(parts.values + part * parts.pitch + own));
    }
    T* slot = shared_memory<Slots<T>>().of + thread_index();
    for (u32 half = kThreads / 2; half >= columns_; half /= 2) {
      if (thread_index() >= half && thread_index() < 2 * half) store(slot, sum);
      sync_block();
      if (thread_index() < half) sum = Sum::combine(sum, load(slot + half));
    }
    sync_block();
    return sum;
  }

  template <class Visit>
  ROWJIT_DEVICE void for_each(Visit visit) const {
    if (thread_index() < columns_ && column(0) < width_) visit(0);
  }

  template <class T, class Stride, class Value>
  ROWJIT_DEVICE void store_for_column(T* first, Stride stride, Value value) const {
    store_bits(first + column(0) * stride, narrow<T>(value));
  }

  template <class T, class Value>
  ROWJIT_DEVICE void store_for_call(T* to, Value value) const {
    if (block_index() == 0 && thread_index() == 0) store_bits(to, narrow<T>(value));
  }

 private:
  i64 width_;
  u32 parts_;
  u32 columns_;
};

}  // namespace rowjit::device

#endif
