// Rows whose values can be had in any order. A reader takes a tile, and calls visit(i, value) for
// each of the thread's elements. A row has one for a warp's piece, and one for a single element.
#ifndef ROWJIT_READERS_CUH
#define ROWJIT_READERS_CUH

#include "tile.cuh"

namespace rowjit::device {

template <int Lanes, int Warps, int PackLength, int Trips, bool IsDirect>
struct ReaderSchedule {
  static constexpr int kThreadsPerRow = Lanes;
  static constexpr int kRowsPerBlock = Warps;
  static constexpr int kPack = PackLength;
  static constexpr int kTrips = Trips;
  static constexpr int kSureLength = 0;
  static constexpr bool kIsDirect = IsDirect;
  static constexpr bool kAcrossRows = false;
};

// Each warp of a block has a piece of its own, as if that were a row.
template <class Schedule>
using PieceOf = ReaderSchedule<32, Schedule::kThreadsPerRow / 32, Schedule::kPack, Schedule::kTrips,
                               Schedule::kIsDirect>;

using OneElement = ReaderSchedule<1, 1, 1, 1, false>;

// Its values are computed from the inputs as they are asked for. Out of range they are 0.
template <class T, class ReadOne>
struct ComputedRow {
  i64 width;
  i64 row;
  ReadOne read;

  ROWJIT_DEVICE T at(i64 column) const {
    T value = 0;
    read(Tile<OneElement>{width, row, 1, column, u64(column) < u64(width) ? 1 : 0},
         [&](int /*i*/, T element, auto... /*weight*/) { value = element; });
    return value;
  }
};

template <class T, class Schedule, class ReadOne>
ROWJIT_DEVICE ComputedRow<T, ReadOne> computed_row(const Tile<Schedule>& tile, ReadOne read) {
  return {tile.width, tile.row(), read};
}

}  // namespace rowjit::device

#endif
