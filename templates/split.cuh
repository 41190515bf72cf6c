// Rows that do not stay on chip. For each phase, one kernel leaves the partial results of every
// chunk in a workspace and a second merges them; a last kernel writes the outputs.
#ifndef ROWJIT_SPLIT_CUH
#define ROWJIT_SPLIT_CUH

#include "exchange.cuh"

namespace rowjit::device {

template <class Schedule>
ROWJIT_DEVICE u32 chunks_per_row(i64 width) {
  // A row with no columns has one too.
  return static_cast<u32>((width - 1) / kChunkLength<Schedule> + 1);
}

// Passes alternate in direction, so that each starts on what the last one left in the L2 cache.
ROWJIT_DEVICE u32 block_index_backward() { return block_count() - 1 - block_index(); }

template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_of_chunk(i64 width, u32 block) {
  const u32 chunks = chunks_per_row<Schedule>(width);
  const i64 first = i64{block % chunks} * kChunkLength<Schedule>;
  return {width, block / chunks, 1, first,
          static_cast<int>(minimum<i64>(width - first, kChunkLength<Schedule>))};
}

// The same for a block that takes that chunk of several rows.
template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_of_chunks(i64 rows, i64 width, u32 block) {
  Tile<Schedule> tile = tile_of_chunk<Schedule>(width, block);
  tile.first_row *= Schedule::kRowsPerBlock;
  tile.rows = int(minimum<i64>(rows - tile.first_row, Schedule::kRowsPerBlock));
  return tile;
}

// A merging block stands for a whole row, and holds none of its elements.
template <int Threads>
struct MergeSchedule {
  static constexpr int kThreadsPerRow = Threads;
  static constexpr int kRowsPerBlock = 1;
  static constexpr bool kIsDirect = false;
  static constexpr bool kAcrossRows = false;
  static constexpr int kPack = 1;
  static constexpr int kTrips = 1;
};

template <class Merge>
ROWJIT_DEVICE Tile<Merge> tile_of_merge(i64 width, u32 row) {
  return {width, row, 1, 0, 0};
}

// One row's partial results of one phase. The workspace has a slot for each of the row's chunks,
// then one for its total, and a slot has a member for each phase.
template <class Schedule, class Slot, class Partial>
class RowPartials {
 public:
  ROWJIT_DEVICE RowPartials(const Tile<Schedule>& tile, u32 chunks, Slot* workspace,
                            Partial Slot::*phase)
      : tile_(tile),
        chunks_(chunks),
        slots_(workspace + tile.row() * (i64{chunks} + 1)),
        phase_(phase) {}

  ROWJIT_DEVICE void set_chunk(const Partial& partial) const { set(own_chunk(), partial); }
  ROWJIT_DEVICE void set_total(const Partial& total) const { set(chunks_, total); }

  // After the merge of a scan, a chunk's slot holds the result for all the chunks before it.
  ROWJIT_DEVICE Partial before_chunk() const { return get(own_chunk()); }
  ROWJIT_DEVICE Partial total() const { return get(chunks_); }

  // Merges this warp's share of the chunks.
  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce(Term term) const {
    auto result = Reduction::template identity<decltype(term(Partial{}))>();
    ROWJIT_REPEATED_LOOP
    for (u32 chunk = thread_index(); chunk < chunks_; chunk += Schedule::kThreadsPerRow) {
      result = Reduction::combine(result, term(get(chunk)));
    }
    return reduce_lanes<Reduction, 32>(result);
  }

  // For a scan each thread takes one run of chunks. Returns `running` combined with their results,
  // and, if `replaces`, leaves in each chunk what came before it.
  template <class Reduction, class T>
  ROWJIT_DEVICE T scan_run(T Partial::*member, T running, bool replaces) const {
    const u32 run = (chunks_ + Schedule::kThreadsPerRow - 1) / Schedule::kThreadsPerRow;
    const u32 first = thread_index() * run;
    const u32 end = minimum(first + run, chunks_);
    ROWJIT_REPEATED_LOOP
    for (u32 step = first; step < end; ++step) {
      const u32 chunk = kRunsBackward<Reduction> ? end - 1 - (step - first) : step;
      T* place = &(slots_[chunk].*phase_.*member);
      const T own = load(place);
      if (replaces) store(place, running);
      running = Reduction::combine(running, own);
    }
    return running;
  }

 private:
  ROWJIT_DEVICE i64 own_chunk() const { return tile_.first_column / kChunkLength<Schedule>; }

  ROWJIT_DEVICE Partial get(i64 slot) const {
    return tile_.has_row() ? load(&(slots_[slot].*phase_)) : Partial{};
  }

  ROWJIT_DEVICE void set(i64 slot, const Partial& partial) const {
    // The last thread is the one that knows the total of a scan.
    const bool is_last = tile_.thread_in_row() == Schedule::kThreadsPerRow - 1;
    if (tile_.has_row() && is_last) store(&(slots_[slot].*phase_), partial);
  }

  Tile<Schedule> tile_;
  u32 chunks_;
  Slot* slots_;
  Partial Slot::*phase_;
};

}  // namespace rowjit::device

#endif
