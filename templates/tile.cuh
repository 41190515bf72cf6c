// Who owns which elements. A block holds the same stretch of one row or of several. The threads
// of a row take turns along it, `pack` columns at a time, for `trips` turns.
//
// Ownership goes by column, never by address, so a row's result does not depend on where it lies.
#ifndef ROWJIT_TILE_CUH
#define ROWJIT_TILE_CUH

#include "reductions.cuh"

namespace rowjit::device {

template <class Schedule>
struct Tile {
  static constexpr int kThreads = Schedule::kThreadsPerRow * Schedule::kRowsPerBlock;
  // Those of a warp that share a row.
  static constexpr int kLanes =
      Schedule::kAcrossRows ? 1 : (Schedule::kThreadsPerRow < 32 ? Schedule::kThreadsPerRow : 32);
  static constexpr int kColumnsPerTrip = Schedule::kThreadsPerRow * Schedule::kPack;
  static constexpr int kElementsPerThread = Schedule::kTrips * Schedule::kPack;
  static constexpr int kGroup = Schedule::kIsDirect ? Schedule::kPack : 4;  // See for_each().

  i64 width;
  i64 first_row;
  int rows;  // That this block holds; the last block may hold fewer than the others.
  i64 first_column;
  int length;    // Of this block's stretch of each row.
  int turn = 0;  // Where the block takes its rows in turns.
  Reuse reuse = Reuse::maybe;
  bool has_seams = false;  // Its rows may go on past the end of their first axis.

  ROWJIT_DEVICE int row_in_block() const {
    if (Schedule::kAcrossRows) return int(thread_index() % Schedule::kRowsPerBlock);
    if (Schedule::kRowsPerBlock == 1) return 0;
    return turn * Schedule::kRowsPerBlock + int(thread_index() / Schedule::kThreadsPerRow);
  }
  static ROWJIT_DEVICE int thread_in_row() {
    if (Schedule::kThreadsPerRow == 1) return 0;
    if (Schedule::kAcrossRows) return int(thread_index() / Schedule::kRowsPerBlock);
    return int(Schedule::kRowsPerBlock == 1 ? thread_index()
                                            : thread_index() % Schedule::kThreadsPerRow);
  }

  // How far a thread's element i lies from its element 0, and from the start of the stretch.
  static constexpr ROWJIT_DEVICE int step_to(int i) {
    return i / Schedule::kPack * kColumnsPerTrip + i % Schedule::kPack;
  }
  static ROWJIT_DEVICE int place_of(int i) {
    return thread_in_row() * Schedule::kPack + step_to(i);
  }

  ROWJIT_DEVICE i64 row() const { return first_row + row_in_block(); }
  ROWJIT_DEVICE i64 column(int i) const { return first_column + place_of(i); }

  // Of element i from the start of its row. The stride is a number, or stands in for one.
  template <class Stride>
  ROWJIT_DEVICE i64 offset_of(int i, const Stride& stride) const {
    if constexpr (sizeof(Stride) <= sizeof(i64)) {
      return column(0) * stride + i64{step_to(i)} * stride;
    } else {
      return column(i) * stride;
    }
  }

  // Threads past the last row still take part in shuffles and barriers, but touch no tensor.
  ROWJIT_DEVICE bool has_row() const {
    return Schedule::kRowsPerBlock == 1 || row_in_block() < rows;
  }

  // Whether this is the thread that does what is done once for its row.
  ROWJIT_DEVICE bool is_first() const { return thread_in_row() == 0 && first_column <= 0; }

  // Whether element i lies within the row. Every width of the bucket has the first elements of all
  // threads, so only the last ones need a test. An aligned row has whole packs.
  ROWJIT_DEVICE bool holds(int i) const {
    const int step = step_to(Schedule::kIsDirect ? i - i % Schedule::kPack : i);
    return step + kColumnsPerTrip - Schedule::kPack < Schedule::kSureLength ||
           step < length - place_of(0);
  }

  // How much of the stretch lies before the column `end`.
  ROWJIT_DEVICE int length_before(i64 end) const {
    return end > first_column ? int(minimum<i64>(end - first_column, length)) : 0;
  }

  // Calls visit(i) for this thread's elements. Those past the row's end are skipped a group at a
  // time, as a branch for each would cost more than it saves, so visit() may still meet some.
  template <class Visit>
  ROWJIT_DEVICE void for_each(Visit visit) const {
    for_each_group([](int /*first*/, int /*last*/) { return true; }, visit);
  }

  // The same for the group, if any, that has the element `step` columns after the thread's first.
  template <class Visit>
  ROWJIT_DEVICE void for_each_near(int step, Visit visit) const {
    if (step < 0 || step >= length || step % kColumnsPerTrip >= Schedule::kPack) return;
    for_each_group(
        [&](int first, int last) { return step >= step_to(first) && step <= step_to(last); },
        visit);
  }

  template <class IsWanted, class Visit>
  ROWJIT_DEVICE void for_each_group(IsWanted is_wanted, Visit visit) const {
#pragma unroll
    for (int first = 0; first < kElementsPerThread; first += kGroup) {
      if (is_wanted(first, first + kGroup - 1) && holds(first)) {
#pragma unroll
        for (int i = first; i < first + kGroup; ++i) {
          if (i < kElementsPerThread) visit(i);
        }
      }
    }
  }

  // An element past the row's end adds nothing.
  template <class Reduction, class T>
  ROWJIT_DEVICE void accumulate(T& result, int i, T term) const {
    const T combined = Reduction::combine(result, term);
    result = holds(i) ? combined : result;
  }

  // The same for the term a * b of a sum, in one instruction.
  template <class Reduction, class T>
  ROWJIT_DEVICE void accumulate(T& result, int i, T a, T b) const {
    static_assert(kIsSame<Reduction, Sum>);
    result = holds(i) ? multiply_add(a, b, result) : result;
  }

  // For operands with one value a row.
  template <class T>
  ROWJIT_DEVICE auto load_for_row(const T* from) const {
    return widen<T>(has_row() ? load_bits(from) : 0);
  }

  template <class T, class Value>
  ROWJIT_DEVICE void store_for_row(T* to, Value value) const {
    if (has_row() && is_first()) store_bits(to, narrow<T>(value));
  }

  // Combines the values of those lanes of this warp that share a row.
  template <class Reduction, class T>
  static ROWJIT_DEVICE T reduce_warp(T value) {
    return reduce_lanes<Reduction, kLanes>(value);
  }

  template <class Reduction, class T>
  static ROWJIT_DEVICE T scan_warp(T& total) {
    return scan_lanes<Reduction, kLanes>(total);
  }
};

// It is exact as far as a thread's elements reach.
ROWJIT_DEVICE int steps_between(i64 first_column, i64 column) {
  return column < first_column ? -1 : int(minimum<i64>(column - first_column, 1 << 30));
}

// The most of a row that a block can hold.
template <class Schedule>
constexpr int kChunkLength = (Schedule::kTrips * Tile<Schedule>::kColumnsPerTrip);

template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> tile_of_whole_rows(i64 rows, i64 width, u32 block) {
  constexpr int kRows = Schedule::kRowsPerBlock * Schedule::kRowTurns;
  const i64 first_row = i64{block} * kRows;
  const i64 held = kRows == 1 ? 1 : minimum<i64>(rows - first_row, kRows);
  return {width, first_row, static_cast<int>(held), 0, static_cast<int>(width)};
}

}  // namespace rowjit::device

#endif
