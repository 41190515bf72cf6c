// Sums across rows, in a fixed order. A block takes one tile of rows after another, always in the
// same columns, and adds them up in registers. It then leaves its part of the sums in a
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
  int chunk_length;

  ROWJIT_DEVICE u32 chunk() const { return block_index() % chunks; }
  ROWJIT_DEVICE u32 group() const { return block_index() / chunks; }
  ROWJIT_DEVICE u32 groups() const { return block_count() / chunks; }

  // The block that would hold this one's chunk of a tile of rows, if each tile had its own.
  ROWJIT_DEVICE u32 block_of(u32 row_tile, u32 side_by_side = 1) const {
    return (row_tile / side_by_side * chunks + chunk()) * side_by_side + row_tile % side_by_side;
  }

  // For dense rows that a block or a cluster holds whole.
  template <class Schedule, class T>
  ROWJIT_DEVICE void prefetch_next(const Tile<Schedule>& tile, const T* first_row, i64 rows) const {
    constexpr int kRows = Schedule::kRowsPerBlock * Schedule::kRowTurns;
    constexpr int kPerLine = 128 / sizeof(T);
    const i64 next = tile.first_row + i64{groups()} * kRows;
    const int elements = int(minimum<i64>(rows - next, kRows)) * tile.length;
#pragma unroll
    for (int first = 0; first < kRows * kChunkLength<Schedule>; first += tile.kThreads * kPerLine) {
      const int at = first + int(thread_index()) * kPerLine;
      if (at < elements) prefetch_line(first_row + next * tile.width + tile.first_column + at);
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
  static constexpr int kTeams = Schedule::kRowsPerBlock / kRowsInWarp;
  static constexpr int kBatch = Count < 8 ? Count : 8;

  // src/lower/row_sums.cpp makes room for it. The padding spreads a thread's sums over the banks.
  struct Batch {
    T slots[kTeams][kBatch][Schedule::kThreadsPerRow + 4];
  };

 public:
  ROWJIT_DEVICE void add(const Tile<Schedule>& tile, int i, T term) {
    const T sum = Sum::combine(sums_[i], term);
    sums_[i] = tile.has_row() ? sum : sums_[i];
  }

  // What was added for columns past the end of a part is dropped here.
  ROWJIT_DEVICE void leave(const Rounds& rounds, const Parts<T>& parts) {
    const i64 first_column = i64{rounds.chunk()} * rounds.chunk_length;
    const auto put = [&](int place, T sum) {
      if (place < rounds.chunk_length && first_column + place < parts.length)
        store(parts.values + rounds.group() * parts.pitch + first_column + place, sum);
    };
    const int row = int(thread_index() / kThreadsToNextRow % Schedule::kRowsPerBlock);
#pragma unroll
    for (T& sum : sums_) {
#pragma unroll
      for (int rows = 1; rows < kRowsInWarp; rows *= 2)
        sum = Sum::combine(sum, shuffle_xor(sum, rows * kThreadsToNextRow));
    }
    if constexpr (kTeams == 1 && (Count == 1 || Schedule::kPack == 1)) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (row == 0) put(Tile<Schedule>::place_of(i), sums_[i]);
      }
    } else {
#pragma unroll
      for (int first = 0; first < Count; first += kBatch) leave_batch(row, first, put);
    }
  }

 private:
  // The warps that hold the same columns meet in shared memory. From there neighbouring threads
  // store neighbouring columns, as a store that fills only a part of a sector is many times slower.
  template <class Put>
  ROWJIT_DEVICE void leave_batch(int row, int first, Put put) const {
    auto& slots = shared_memory<Batch>().slots;
    sync_block();
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i < Count && row % kRowsInWarp == 0)
        store(&slots[row / kRowsInWarp][i][Tile<Schedule>::thread_in_row()], sums_[first + i]);
    }
    sync_block();
    constexpr int kRun = kBatch % Schedule::kPack == 0 ? Schedule::kPack : kBatch;
    constexpr int kSlots = kBatch * Schedule::kThreadsPerRow;
#pragma unroll
    for (int start = 0; start < kSlots; start += Tile<Schedule>::kThreads) {
      const u32 at = start + thread_index();
      const int thread = int(at / kRun % Schedule::kThreadsPerRow);
      const int i = int(at / (kRun * Schedule::kThreadsPerRow) * kRun + at % kRun);
      if (at >= kSlots || first + i >= Count) continue;
      T sum = load(&slots[0][i][thread]);
#pragma unroll
      for (int team = 1; team < kTeams; ++team)
        sum = Sum::combine(sum, load(&slots[team][i][thread]));
      put(thread * Schedule::kPack + Tile<Schedule>::step_to(first + i), sum);
    }
  }

  T sums_[Count] = {};
};

template <class Schedule, class T>
using ColumnSums = ThreadSums<Schedule, T, Tile<Schedule>::kElementsPerThread>;

template <class Schedule, class T>
using SingleSum = ThreadSums<Schedule, T, 1>;

// A block of the second kernel holds neighbouring columns, whose threads share out the parts.
class TotalTile {
  static constexpr u32 kThreads = 1024;
  static constexpr u32 kAtOnce = 8;  // Loads that a thread has in flight.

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
    const u32 shares = kThreads / columns_;
    T sum = 0;
#pragma unroll 1
    for (u32 first = thread_index() / columns_; first < end; first += kAtOnce * shares) {
      T terms[kAtOnce];
#pragma unroll
      for (u32 i = 0; i < kAtOnce; ++i) {
        const u32 part = first + i * shares;
        terms[i] = part < end ? load(parts.values + part * parts.pitch + own) : 0;
      }
      sum = Sum::combine(sum, sum_of(terms));
    }
    for (u32 mask = columns_; mask < 32; mask *= 2)
      sum = Sum::combine(sum, shuffle_xor(sum, int(mask)));
    return total_of_warps(sum);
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
  // Of `Count` terms from `First` on, in pairs.
  template <int First = 0, int Count = kAtOnce, class T>
  static ROWJIT_DEVICE T sum_of(const T (&terms)[kAtOnce]) {
    if constexpr (Count == 1) {
      return terms[First];
    } else {
      return Sum::combine(sum_of<First, Count / 2>(terms),
                          sum_of<First + Count / 2, Count / 2>(terms));
    }
  }

  template <class T>
  ROWJIT_DEVICE T total_of_warps(T sum) const {
    T* slot = shared_memory<Slots<T>>().of + thread_index();
    store(slot, sum);
    sync_block();
    const u32 apart = maximum(columns_, 32U);
    if (thread_index() < columns_) {
      sum = 0;
#pragma unroll
      for (u32 first = 0; first < 32; first += kAtOnce) {
        T terms[kAtOnce];
#pragma unroll
        for (u32 i = 0; i < kAtOnce; ++i)
          terms[i] = (first + i) * apart < kThreads ? load(slot + (first + i) * apart) : 0;
        sum = Sum::combine(sum, sum_of(terms));
      }
    }
    sync_block();
    return sum;
  }

  i64 width_;
  u32 parts_;
  u32 columns_;
};

}  // namespace rowjit::device

#endif
