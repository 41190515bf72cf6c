// Values and picks that go through the workspace, from one launch of a split to later ones.
#ifndef ROWJIT_STORED_ROWS_CUH
#define ROWJIT_STORED_ROWS_CUH

#include "long_top_k.cuh"

namespace rowjit::device {

struct PickSpace {
  u8* data;

  // The area after those that take so many bytes for each element and for each row.
  ROWJIT_DEVICE u8* area(i64 rows, i64 width, int element_bytes, int row_bytes) const {
    return data + (rows * width + 1) / 2 * 2 * element_bytes + rows * row_bytes;
  }
};

template <class T>
class StoredRow {
 public:
  template <class Schedule>
  ROWJIT_DEVICE StoredRow(const Tile<Schedule>& tile, u8* area)
      : values_(reinterpret_cast<T*>(area) + tile.row() * tile.width) {}

  template <class Schedule>
  ROWJIT_DEVICE void set(const Tile<Schedule>& tile, int i, T value) const {
    if (tile.holds(i)) store(values_ + tile.column(i), value);
  }

  ROWJIT_DEVICE T at(i64 column) const { return load(values_ + column); }

  // As a reader.
  template <class Schedule, class Visit>
  ROWJIT_DEVICE void operator()(const Tile<Schedule>& tile, Visit visit) const {
#pragma unroll
    for (int i = 0; i < tile.kElementsPerThread; ++i)
      visit(i, widen<T>(load_element<sizeof(T)>(tile.holds(i), values_ + tile.column(i))));
  }

 private:
  T* values_;
};

template <class Schedule>
ROWJIT_DEVICE i64* stored_picks(const Tile<Schedule>& tile, u8* area, int most) {
  return reinterpret_cast<i64*>(area) + tile.row() * most;
}

template <int Threads>
struct StoredRowSchedule : ReaderSchedule<Threads, 1, 1, 16, false> {
  static constexpr int kClusterBlocks = 1;
};

template <class Space, class Schedule, class T>
ROWJIT_DEVICE void stored_top_k(Space& space, const Tile<Schedule>& tile,
                                const StoredRow<T>& stored, i64* picks, int k) {
  space.open();
  NothingKept kept;
  const auto row = long_row<T, i64>(tile, kept, stored, stored);
  auto search = long_search<true>(space, row);
  top_k(search, picks, k);
}

}  // namespace rowjit::device

#endif
