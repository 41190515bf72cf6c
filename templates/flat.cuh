// Programs in which no element depends on another. The rows are cut into pieces, and neighbouring
// groups of lanes take neighbouring pieces, so that one kernel serves every width.
#ifndef ROWJIT_FLAT_CUH
#define ROWJIT_FLAT_CUH

#include "tile.cuh"

namespace rowjit::device {

// Each group of lanes has a tile of its own, in which it has its usual place among the rows.
template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_of_piece(i64 rows, i64 width, u64 pieces_per_row) {
  const u32 group = thread_index() / Schedule::kThreadsPerRow;
  const u64 piece = u64{block_index()} * Schedule::kRowsPerBlock + group;
  const u64 row = rows == 1 ? (piece < pieces_per_row ? 0 : 1) : piece / pieces_per_row;
  const i64 first = i64(piece - row * pieces_per_row) * kChunkLength<Schedule>;
  return {width, i64(row) - group, i64(row) < rows ? Schedule::kRowsPerBlock : 0, first,
          int(minimum<i64>(width - first, kChunkLength<Schedule>))};
}

}  // namespace rowjit::device

#endif
