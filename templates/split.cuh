// Rows that do not stay on chip. For each phase, one kernel leaves the partial results of every
// chunk in a workspace and a second merges them; a last kernel writes the outputs.
#ifndef ROWJIT_SPLIT_CUH
#define ROWJIT_SPLIT_CUH

#include "exchange.cuh"

namespace rowjit {

template <class Schedule>
constexpr int kChunkLength = Schedule::kTrips* Tile<Schedule>::kColumnsPerTrip;

template <class Schedule>
ROWJIT_DEVICE u32 chunks_per_row(i64 width) {
  return static_cast<u32>((width + kChunkLength<Schedule> - 1) / kChunkLength<Schedule>);
}

// Passes alternate in direction, so that each starts on what the last one left in the L2 cache.
enum class Direction { kForward, kBackward };

template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_of_chunk(i64 width, Direction direction) {
  const u32 block =
      direction == Direction::kForward ? block_index() : block_count() - 1 - block_index();
  const u32 chunks = chunks_per_row<Schedule>(width);
  const i64 first = i64{block % chunks} * kChunkLength<Schedule>;
  return {width, block / chunks, 1, first,
          static_cast<int>(minimum<i64>(width - first, kChunkLength<Schedule>))};
}

// A merging block stands for a whole row, and holds none of its elements.
template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_of_merge(i64 width) {
  return {width, block_index(), 1, 0, 0};
}

// One row's partial results of one phase. The workspace has a slot for each of the row's chunks,
// then one for its total, and a slot has a member for each phase.
template <class Schedule, class Slot, class Partial>
class RowPartials {
 public:
  ROWJIT_DEVICE RowPartials(const Tile<Schedule>& tile, Slot* workspace, Partial Slot::*phase)
      : chunks_(chunks_per_row<Schedule>(tile.width)),
        slots_(workspace + tile.row() * (i64{chunks_} + 1)),
        phase_(phase) {}

  ROWJIT_DEVICE void set_chunk(const Tile<Schedule>& tile, const Partial& partial) const {
    if (thread_index() == 0) store(at(tile.first_column / kChunkLength<Schedule>), partial);
  }

  ROWJIT_DEVICE void set_total(const Partial& total) const {
    if (thread_index() == 0) store(at(chunks_), total);
  }

  ROWJIT_DEVICE Partial total() const { return load(at(chunks_)); }

  // Merges this warp's share of the chunks.
  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce(Term term) const {
    auto result = Reduction::template identity<decltype(term(Partial{}))>();
    for (u32 chunk = thread_index(); chunk < chunks_; chunk += Schedule::kThreadsPerRow) {
      result = Reduction::combine(result, term(load(at(chunk))));
    }
    return reduce_lanes<Reduction, 32>(result);
  }

 private:
  ROWJIT_DEVICE Partial* at(i64 slot) const { return &(slots_[slot].*phase_); }

  u32 chunks_;
  Slot* slots_;
  Partial Slot::*phase_;
};

}  // namespace rowjit

#endif
