// Sums across rows, in a fixed order. A block takes one tile of rows after another, always in the
// same columns, and adds them up in registers. It then leaves its part of the sums in a
// workspace, and a second kernel totals the parts; see totals.cuh.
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

  // The sums lie one after another, from the first whole pack on.
  template <class T>
  ROWJIT_DEVICE Parts<T> take(i64 length, i64 pitch) {
    data += (0 - bit_cast<u64>(data)) % sizeof(Pack);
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
  template <class AnyTile>
  ROWJIT_DEVICE void add(const AnyTile& tile, int i, T term) {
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

}  // namespace rowjit::device

#endif
