// Rows that lie side by side, as they do when the reduced axis is not the contiguous one.
// Neighbouring threads take neighbouring rows, so that their accesses are contiguous.
#ifndef ROWJIT_COLUMNS_CUH
#define ROWJIT_COLUMNS_CUH

#include "exchange.cuh"
#include "stage.cuh"
#include "steps.cuh"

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

// The same where the rows may have two axes, of which the first is short. Tiles then go on from one
// step along the second to the next, so that few threads idle. Blocks go along `run` rows at a
// time.
template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_with_seams(i64 rows, i64 width, const RowAxes& axes, i64 run,
                                             u32 block, u32 chunks) {
  Tile<Schedule> tile = tile_of_columns<Schedule>(width, run, block, chunks);
  tile.rows = int(minimum<i64>(rows - tile.first_row, tile.rows));
  tile.has_seams = run != axes.sizes[0];
  return tile;
}

// In shared memory the tile lies as it does in global memory: column after column. `Gap` bytes
// follow each pack of columns.
template <class Schedule, class T, int Gap = 0>
class StagedColumns {
 protected:
  static constexpr int kSize = sizeof(T);
  static constexpr int kPerPack = kElementsPerPack<T>;
  static constexpr int kColumnBytes = Schedule::kRowsPerBlock * kSize;

 public:
  template <int Bytes>
  ROWJIT_DEVICE StagedColumns(Stage<Bytes>& stage, const Tile<Schedule>& tile)
      : tile_(tile),
        start_(shared_address(&stage)),
        own_(place(tile.row_in_block(), tile.place_of(0))) {
    static_assert(Bytes >= offset_of(kChunkLength<Schedule>));
    forget_word(own_);
  }

  // `row` is this thread's. The tile may be read after finish_loads().
  ROWJIT_DEVICE void start_load(const T* row, const Strides& strides, const Seams& seams) const {
    for_each_pack(row, strides, seams, [](bool wanted, u32 staged, const T* global) {
      start_pack_copy(wanted, staged, global);
    });
  }

  ROWJIT_DEVICE auto operator[](int i) const { return widen<T>(load_shared<kSize>(own_place(i))); }

  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) const {
    store_shared<kSize>(own_place(i), narrow<T>(value));
  }

  // The block must have synchronised since the last set().
  ROWJIT_DEVICE void store_to(T* row, const Strides& strides, const Seams& seams) const {
    for_each_pack(row, strides, seams, [](bool wanted, u32 staged, T* global) {
      if (wanted) store_global(true, global, load_shared<sizeof(Pack)>(staged), Reuse::maybe);
    });
  }

 protected:
  // For a sum of two columns it is the sum of theirs, if one is a multiple of a power of two that
  // the other is below.
  static constexpr ROWJIT_DEVICE u32 offset_of(u32 column) {
    return column * kColumnBytes + column / kPerPack * Gap;
  }

  ROWJIT_DEVICE u32 place(int row, int column) const {
    return start_ + offset_of(column) + row * kSize;
  }

  Tile<Schedule> tile_;

 private:
  static constexpr int kPacksPerColumn = kColumnBytes / sizeof(Pack);
  static constexpr int kColumnsPerMove = Tile<Schedule>::kThreads / kPacksPerColumn;

  ROWJIT_DEVICE u32 own_place(int i) const {
    if (Gap > 0 && Schedule::kPack > 1 && Schedule::kPack % kPerPack != 0)
      return place(tile_.row_in_block(), tile_.place_of(i));
    return own_ + offset_of(tile_.step_to(i));
  }

  template <class Element, class Move>
  ROWJIT_DEVICE void for_each_pack(Element* row, const Strides& strides, const Seams& seams,
                                   Move move) const {
    const int column = int(thread_index() / kPacksPerColumn);
    const int first_row = int(thread_index() % kPacksPerColumn) * kPerPack;
    const int rest = first_row < tile_.rows ? tile_.length - column : 0;
    const Steps steps(row + seams.distance(strides, first_row - tile_.row_in_block()),
                      tile_.first_column + column, strides.column);
#pragma unroll
    for (int step = 0; step < kChunkLength<Schedule>; step += kColumnsPerMove)
      move(step < rest, place(first_row, column) + offset_of(step), steps[step]);
  }

  u32 start_;
  u32 own_;
};

// `Count` partial results for each row of a tile, which lie row beside row. The threads of a row
// are in different warps, so each warp merges them all by itself.
template <class Schedule, class Partial, int Count>
class ColumnParts {
  static constexpr int kRows = Schedule::kRowsPerBlock;
  static constexpr int kSlots = Count * kRows;
  static constexpr int kApart = kRows > 32 ? kRows : (kSlots < 32 ? kSlots : 32);

 public:
  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce(Term term) const {
    const Partial* first = slots_ + thread_index() % kApart;
    auto result = term(load(first));
#pragma unroll
    for (int at = kApart; at < kSlots; at += kApart)
      result = Reduction::combine(result, term(load(first + at)));
#pragma unroll
    for (int mask = kRows; mask < kApart; mask *= 2)
      result = Reduction::combine(result, shuffle_xor(result, mask));
    return result;
  }

 protected:
  Partial slots_[kSlots];
};

template <class Schedule, class Partial>
class ColumnExchange : public ColumnParts<Schedule, Partial, Schedule::kThreadsPerRow> {
 public:
  ROWJIT_DEVICE const ColumnExchange& gather(const Partial& own) {
    store(this->slots_ + thread_index(), own);
    sync_block();
    return *this;
  }

  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce_before(Term term) const {
    auto result = Reduction::template identity<decltype(term(Partial{}))>();
    const Partial* first = this->slots_ + thread_index() % Schedule::kRowsPerBlock;
#pragma unroll
    for (int i = 0; i < Schedule::kThreadsPerRow; ++i) {
      if (comes_before<Reduction>(i, Tile<Schedule>::thread_in_row()))
        result = Reduction::combine(result, term(load(first + i * Schedule::kRowsPerBlock)));
    }
    return result;
  }
};

}  // namespace rowjit::device

#endif
