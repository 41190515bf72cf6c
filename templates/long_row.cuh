// A row that a team goes through several times. Each warp has one run of its columns, and takes
// that piece by piece. The first pass may leave the values in shared memory for the others.
#ifndef ROWJIT_LONG_ROW_CUH
#define ROWJIT_LONG_ROW_CUH

#include "order.cuh"
#include "readers.cuh"
#include "team.cuh"

namespace rowjit::device {

template <int Bytes>
struct KeptValues {
  Pack packs[Bytes / sizeof(Pack)];
};

// In place of those, for a row that is read again.
struct NothingKept {};

// `Column` is int where every width fits that.
template <class Schedule, class T, class Column, class Kept, class ReadPiece, class Single>
class LongRow {
  using Piece = Tile<PieceOf<Schedule>>;
  static constexpr bool kKeeps = !kIsSame<Kept, NothingKept>;
  static constexpr int kPack = Schedule::kPack;
  static constexpr int kPer = kElementsPerPack<T>;
  static constexpr int kPieceLength = 32 * Piece::kElementsPerThread;

 public:
  using Value = T;
  using Index = Column;
  using Crew = Team<Schedule::kThreadsPerRow, Schedule::kClusterBlocks>;
  static constexpr int kThreads = Schedule::kThreadsPerRow;
  static constexpr int kBlocks = Schedule::kClusterBlocks;

  // A strand is every 32nd, 64th or 128th pack of a run. Each lane has so many.
  static constexpr int kStrands = Schedule::kTrips < 4 ? Schedule::kTrips : 4;

  // As in src/lower/long_searches.cpp.
  static constexpr int kRunMultiple = 32 * (kPack < 4 ? 4 : kPack);

  ROWJIT_DEVICE LongRow(i64 width, i64 row, Kept& kept, const ReadPiece& read_piece,
                        const Single& single)
      : width_(Column(width)),
        row_(row),
        run_((width_ + Crew::kWarps * kRunMultiple - 1) / (Crew::kWarps * kRunMultiple) *
             kRunMultiple),
        kept_(reinterpret_cast<T*>(&kept)),
        read_piece_(read_piece),
        single_(single) {}

  ROWJIT_DEVICE Column width() const { return width_; }
  ROWJIT_DEVICE Column run() const { return run_; }
  ROWJIT_DEVICE Column start_of_run(int warp_in_block) const {
    return (Crew::rank() * (kThreads / 32) + warp_in_block) * run_;
  }

  ROWJIT_DEVICE Column end_of_run() const {
    return minimum<Column>(start_of_run(own_warp()) + run_, width_);
  }

  // Calls visit(piece, i, value, ...) with what the reader gives.
  template <class Visit>
  ROWJIT_DEVICE void read(Visit visit) const {
    for_each_piece(0, width_, [&](const Piece& piece) {
      read_piece_(piece, [&](int i, auto... values) { visit(piece, i, values...); });
    });
  }

  // The first pass. It finds the maxima of the lane's strands.
  ROWJIT_DEVICE void find_maxima(T (&maxima)[kStrands]) const {
#pragma unroll
    for (T& largest : maxima) largest = lowest<T>();
    for_each_piece(0, width_, [&](const Piece& piece) {
      T values[Piece::kElementsPerThread];
      fill(piece, values);
#pragma unroll
      for (int i = 0; i < Piece::kElementsPerThread; ++i)
        maxima[i / kPack % kStrands] = maximum(maxima[i / kPack % kStrands], values[i]);
      if constexpr (kKeeps) keep(piece, values);
    });
    // Later passes deal the kept values out to other lanes of the warp.
    if constexpr (kKeeps) sync_warp();
  }

  // A later pass, over at least the columns from `from` to `end`. It calls visit(values, column_of)
  // with an array of the lane's elements, in which those past the run's end are the lowest value.
  template <class Visit>
  ROWJIT_DEVICE void for_each_batch(Column from, Column end, Visit visit) const {
    if constexpr (kKeeps) {
      const Column last = minimum(end, end_of_run());
#pragma unroll 1
      for (Column at = first_at(from, 64 * kPer) + own_lane() * kPer; at < last; at += 64 * kPer) {
        const bool has_second = at + 32 * kPer < last;
        const Pack first = load(reinterpret_cast<const Pack*>(kept(at)));
        const Pack second =
            load(reinterpret_cast<const Pack*>(kept(has_second ? at + 32 * kPer : at)));
        T values[2 * kPer];
#pragma unroll
        for (int i = 0; i < kPer; ++i) {
          values[i] = unpack<T>(first, i);
          values[kPer + i] = has_second ? unpack<T>(second, i) : lowest<T>();
        }
        visit(values, [&](int i) { return at + i / kPer * 32 * kPer + i % kPer; });
      }
    } else {
      for_each_piece(from, end, [&](const Piece& piece) {
        T values[Piece::kElementsPerThread];
        fill(piece, values);
        visit(values, [&](int i) { return Column(piece.column(i)); });
      });
    }
  }

  template <class Visit>
  ROWJIT_DEVICE void for_each_value(Visit visit) const {
    for_each_batch(0, width_, [&](const auto& values, auto /*column_of*/) {
#pragma unroll
      for (const T value : values) visit(value);
    });
  }

  // For a column of this block's runs.
  ROWJIT_DEVICE T at(Column column) const {
    if constexpr (kKeeps) {
      return load(kept(column));
    } else {
      return single_.at(column);
    }
  }

  // Strands are numbered within the block.
  static ROWJIT_DEVICE int own_strand(int which) {
    return (own_warp() * kStrands + which) * 32 + own_lane();
  }

  ROWJIT_DEVICE Column strand_length() const {
    return (run_ + 32 * kStrands * kPack - 1) / (32 * kStrands * kPack) * kPack;
  }

  // Past the strand's end it is the width, or more.
  ROWJIT_DEVICE Column column_in_strand(int strand, Column element) const {
    constexpr int kInRun = 32 * kStrands;
    const Column step = (element / kPack * kInRun + strand % kInRun) * kPack + element % kPack;
    return step < run_ ? start_of_run(strand / kInRun) + step : width_;
  }

 private:
  // The start of the warp's step of this length that has the column, or of its first.
  ROWJIT_DEVICE Column first_at(Column column, int length) const {
    const Column start = start_of_run(own_warp());
    return column > start ? column - (column - start) % length : start;
  }

  ROWJIT_DEVICE T* kept(Column column) const { return kept_ + int(column - start_of_run(0)); }

  template <class Visit>
  ROWJIT_DEVICE void for_each_piece(Column from, Column end, Visit visit) const {
    constexpr int kAllWarps = 0x7fffffff;
#pragma unroll 1
    for (Column at = first_at(from, kPieceLength); at < minimum(end, end_of_run());
         at += kPieceLength) {
      visit(Piece{width_, row_ - own_warp(), kAllWarps, at,
                  int(minimum<Column>(end_of_run() - at, kPieceLength))});
    }
  }

  ROWJIT_DEVICE void fill(const Piece& piece, T (&values)[Piece::kElementsPerThread]) const {
#pragma unroll
    for (T& value : values) value = lowest<T>();
    read_piece_(piece, [&](int i, T value) { values[i] = piece.holds(i) ? value : lowest<T>(); });
  }

  ROWJIT_DEVICE void keep(const Piece& piece, const T (&values)[Piece::kElementsPerThread]) const {
    constexpr int kAtOnce = kPack % kPer == 0 ? kPer : 1;
    T* first = kept(Column(piece.column(0)));
    const int room = (piece.length + kPer - 1) / kPer * kPer - piece.place_of(0);
#pragma unroll
    for (int i = 0; i < Piece::kElementsPerThread; i += kAtOnce) {
      if (piece.step_to(i) >= room) continue;
      if constexpr (kAtOnce == 1) {
        store(first + piece.step_to(i), values[i]);
      } else {
        Pack pack = {};
#pragma unroll
        for (int at = 0; at < kPer; ++at) insert<T>(pack, at, bit_cast<Bits<T>>(values[i + at]));
        store(reinterpret_cast<Pack*>(first + piece.step_to(i)), pack);
      }
    }
  }

  Column width_;
  i64 row_;
  Column run_;
  T* kept_;
  const ReadPiece& read_piece_;
  const Single& single_;
};

}  // namespace rowjit::device

#endif
