// Rows that lie side by side, as they do when the reduced axis is not the contiguous one.
// Neighbouring threads take neighbouring rows, so that their accesses are contiguous.
#ifndef ROWJIT_COLUMNS_CUH
#define ROWJIT_COLUMNS_CUH

#include "exchange.cuh"
#include "stage.cuh"

namespace rowjit::device {

template <class Schedule>
ROWJIT_DEVICE u32 tiles_side_by_side(i64 side_by_side) {
  return u32((side_by_side + Schedule::kRowsPerBlock - 1) / Schedule::kRowsPerBlock);
}

// Blocks go along the rows that are side by side, then along the chunks of those rows.
template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_of_columns(i64 width, i64 side_by_side, u32 block, u32 chunks) {
  const u32 groups = tiles_side_by_side<Schedule>(side_by_side);
  const i64 first = i64{block % groups} * Schedule::kRowsPerBlock;
  const i64 first_column = i64{block / groups % chunks} * kChunkLength<Schedule>;
  return {width, block / groups / chunks * side_by_side + first,
          int(minimum<i64>(side_by_side - first, Schedule::kRowsPerBlock)), first_column,
          int(minimum<i64>(width - first_column, kChunkLength<Schedule>))};
}

// In shared memory the tile lies as it does in global memory: column after column.
template <class Schedule, class T>
class StagedColumns {
  static constexpr int kSize = sizeof(T);
  static constexpr int kColumnBytes = Schedule::kRowsPerBlock * kSize;
  static constexpr int kPacksPerColumn = kColumnBytes / sizeof(Pack);
  static constexpr int kColumnsPerMove = Tile<Schedule>::kThreads / kPacksPerColumn;

 public:
  template <int Bytes>
  ROWJIT_DEVICE StagedColumns(Stage<Bytes>& stage, const Tile<Schedule>& tile)
      : tile_(tile),
        start_(shared_address(&stage)),
        own_(start_ + tile.place_of(0) * kColumnBytes + tile.row_in_block() * kSize) {
    static_assert(Bytes >= kChunkLength<Schedule> * kColumnBytes);
    forget_word(own_);
  }

  // `row` is this thread's. The tile may be read after finish_loads().
  ROWJIT_DEVICE void start_load(const T* row, i64 stride) const {
    for_each_pack(row, stride, [](bool wanted, u32 staged, const T* global) {
      start_pack_copy(wanted, staged, global);
    });
  }

  ROWJIT_DEVICE auto operator[](int i) const {
    return widen<T>(load_shared<kSize>(own_ + tile_.step_to(i) * kColumnBytes));
  }

  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) const {
    store_shared<kSize>(own_ + tile_.step_to(i) * kColumnBytes, narrow<T>(value));
  }

  // The block must have synchronised since the last set().
  ROWJIT_DEVICE void store_to(T* row, i64 stride) const {
    for_each_pack(row, stride, [](bool wanted, u32 staged, T* global) {
      if (wanted) store_global(true, global, load_shared<sizeof(Pack)>(staged), Reuse::maybe);
    });
  }

 private:
  template <class Element, class Move>
  ROWJIT_DEVICE void for_each_pack(Element* row, i64 stride, Move move) const {
    const int column = int(thread_index() / kPacksPerColumn);
    const int first_row = int(thread_index() % kPacksPerColumn) * kElementsPerPack<T>;
    const int rest = first_row < tile_.rows ? tile_.length - column : 0;
    Element* first =
        row + (first_row - tile_.row_in_block()) + (tile_.first_column + column) * stride;
#pragma unroll
    for (int step = 0; step < kChunkLength<Schedule>; step += kColumnsPerMove) {
      move(step < rest, start_ + thread_index() * u32(sizeof(Pack)) + step * kColumnBytes,
           first + step * stride);
    }
  }

  Tile<Schedule> tile_;
  u32 start_;
  u32 own_;
};

// The threads of a row are in different warps, so each warp merges the results of all by itself.
template <class Schedule, class Partial>
class ColumnExchange {
  static constexpr int kRows = Schedule::kRowsPerBlock;
  static constexpr int kLanes = kRows < 32 ? 32 / kRows : 1;  // Of a warp that share a row.

 public:
  ROWJIT_DEVICE const ColumnExchange& gather(const Partial& own) {
    store(slots_ + thread_index(), own);
    sync_block();
    return *this;
  }

  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce(Term term) const {
    constexpr int kApart = kRows * kLanes;
    const Partial* first = slots_ + thread_index() % kApart;
    auto result = term(load(first));
#pragma unroll
    for (int at = kApart; at < Tile<Schedule>::kThreads; at += kApart)
      result = Reduction::combine(result, term(load(first + at)));
#pragma unroll
    for (int mask = kRows; mask < 32; mask *= 2)
      result = Reduction::combine(result, shuffle_xor(result, mask));
    return result;
  }

  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce_before(Term term) const {
    auto result = Reduction::template identity<decltype(term(Partial{}))>();
    const Partial* first = slots_ + thread_index() % kRows;
#pragma unroll
    for (int i = 0; i < Schedule::kThreadsPerRow; ++i) {
      if (comes_before<Reduction>(i, Tile<Schedule>::thread_in_row()))
        result = Reduction::combine(result, term(load(first + i * kRows)));
    }
    return result;
  }

 private:
  Partial slots_[Tile<Schedule>::kThreads];
};

}  // namespace rowjit::device

#endif
