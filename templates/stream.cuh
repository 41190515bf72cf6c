// Rows that take no place on chip. For each phase the threads loop along the row, and each merges
// the results of a chunk into its running ones. They exchange those once, after the loop.
#ifndef ROWJIT_STREAM_CUH
#define ROWJIT_STREAM_CUH

#include "exchange.cuh"

namespace rowjit::device {

// The blocks of a cluster take the chunks of their row in turns.
template <class Schedule>
class Stream {
 public:
  ROWJIT_DEVICE explicit Stream(const Tile<Schedule>& rows) : rows_(rows) {}

  static constexpr i64 kStep = i64{Schedule::kClusterBlocks} * kChunkLength<Schedule>;

  static ROWJIT_DEVICE i64 first() {
    return i64{block_index() % Schedule::kClusterBlocks} * kChunkLength<Schedule>;
  }

  ROWJIT_DEVICE Tile<Schedule> chunk(i64 column, Reuse reuse = Reuse::maybe) const {
    Tile<Schedule> tile = rows_;
    tile.first_column = column;
    tile.length = int(minimum<i64>(tile.width - column, kChunkLength<Schedule>));
    tile.reuse = reuse;
    return tile;
  }

 private:
  Tile<Schedule> rows_;
};

// A thread's running results, and those of its latest chunk.
template <class Partial>
struct TwoParts {
  Partial running;
  Partial latest;

  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce(Term term) const {
    return Reduction::combine(term(running), term(latest));
  }
};

// The running results of the lanes of this warp that share a row.
template <class Schedule, class Partial>
struct LaneParts {
  Partial own;

  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce(Term term) const {
    return Tile<Schedule>::template reduce_warp<Reduction>(term(own));
  }
};

}  // namespace rowjit::device

#endif
