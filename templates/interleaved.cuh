// A few rows side by side, such as the channels of a pixel. Where each column follows the last, the
// tile is a single run, and the block moves it as it does a contiguous row.
#ifndef ROWJIT_INTERLEAVED_CUH
#define ROWJIT_INTERLEAVED_CUH

#include "one_by_one.cuh"
#include "staged.cuh"
#include "strides.cuh"

namespace rowjit::device {

template <class Schedule, class T>
class StagedInterleaved {
  using Rows = StagedRows<Schedule, T, BlockTeam>;
  static constexpr int kSize = sizeof(T);
  static constexpr int kRoom = BlockTeam<Schedule, T>::kRoom;

 public:
  // `row` is this thread's. A thread without one has a spare place for all its elements, so that no
  // access needs a test.
  template <int Bytes>
  ROWJIT_DEVICE StagedInterleaved(Stage<Bytes>& stage, const Tile<Schedule>& tile, const T* row,
                                  const Strides& strides)
      : tile_(tile),
        run_(stage, tile, as_first_row(row, strides)),
        pitch_(tile.has_row() ? tile.rows * kSize : 0),
        row_(tile.has_row() ? run_.start() + tile.row_in_block() * kSize
                            : shared_address(&stage) + kRoom + thread_index() * kSize) {
    static_assert(Bytes >= kRoom + Tile<Schedule>::kThreads * kSize);
  }

  // The tile may be read after finish_loads().
  ROWJIT_DEVICE void start_load(const T* row, const Strides& strides) const {
    if (is_one_run(strides)) return run_.start_load(as_first_row(row, strides));
    load_one_by_one(tile_, row, strides.column, [&](int step) { return dealt_place(step); });
  }

  ROWJIT_DEVICE auto operator[](int i) const { return widen<T>(load_shared<kSize>(own_place(i))); }

  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) const {
    store_shared<kSize>(own_place(i), narrow<T>(value));
  }

  // The block must have synchronised since the last set().
  ROWJIT_DEVICE void store_to(T* row, const Strides& strides) const {
    if (is_one_run(strides)) return run_.store_to(as_first_row(row, strides));
    store_one_by_one(tile_, row, strides.column, [&](int step) { return dealt_place(step); });
  }

 private:
  ROWJIT_DEVICE bool is_one_run(const Strides& strides) const {
    return strides.rows[0] == 1 && strides.column == tile_.rows;
  }

  // Where a contiguous row would start if the tile's stretch of it were this run.
  template <class Element>
  ROWJIT_DEVICE Element* as_first_row(Element* row, const Strides& strides) const {
    return row - tile_.row_in_block() * strides.rows[0] + tile_.first_column * (tile_.rows - 1);
  }

  ROWJIT_DEVICE u32 own_place(int i) const {
    u32 pitch = pitch_;
    forget_word(pitch);  // Or each pass would leave its addresses in registers for the next.
    return row_ + tile_.place_of(0) * pitch_ + tile_.step_to(i) * pitch;
  }
  ROWJIT_DEVICE u32 dealt_place(int step) const {
    return row_ + tile_.thread_in_row() * pitch_ + step * pitch_;
  }

  Tile<Schedule> tile_;
  Rows run_;
  u32 pitch_;
  u32 row_;
};

}  // namespace rowjit::device

#endif
