// Rows at any address and of any width. A team of threads copies a run of elements from global to
// shared memory with wide, aligned accesses, and there each thread picks out its own columns.
// Results go back the same way.
#ifndef ROWJIT_STAGED_CUH
#define ROWJIT_STAGED_CUH

#include "stage.cuh"

namespace rowjit::device {

// The tile is one run, and the whole block moves it.
template <class Schedule, class T>
struct BlockTeam {
  static constexpr int kMembers = Tile<Schedule>::kThreads;
  static constexpr int kLine = kLineBytes;
  static constexpr int kTeams = 1;
  static constexpr int kRows = Schedule::kRowsPerBlock * Schedule::kRowTurns;
  static constexpr int kRoom = kRows * kChunkLength<Schedule> * sizeof(T) + kLine;

  static ROWJIT_DEVICE int member() { return int(thread_index()); }
  static ROWJIT_DEVICE int rows(const Tile<Schedule>& tile) { return tile.rows; }
};

// Each row is a run, which its own threads move. Their rooms start in different banks.
template <class Schedule, class T>
struct RowTeam {
  static constexpr int kMembers = Schedule::kThreadsPerRow;
  static constexpr int kLine = sizeof(Pack);
  static constexpr int kTeams = Schedule::kRowsPerBlock;
  static constexpr int kRows = 1;
  static constexpr int kRoom =
      (round_up(kChunkLength<Schedule> * sizeof(T), kLine) + kLine) | kLine;

  static ROWJIT_DEVICE int member() { return Tile<Schedule>::thread_in_row(); }
  static ROWJIT_DEVICE int rows(const Tile<Schedule>& tile) { return tile.has_row() ? 1 : 0; }
};

// A team's elements in global memory. Places count bytes from the start of the first one's line.
template <class Schedule, class T, class Team>
struct Run {
  static constexpr int kPackBytes = sizeof(Pack);
  static constexpr int kTripBytes = Team::kMembers * kPackBytes;
  static constexpr int kTrips = (Team::kRoom + kTripBytes - 1) / kTripBytes;
  static constexpr int kEdgeTrips = (2 * kElementsPerPack<T> - 3) / Team::kMembers + 1;

  u64 line;
  int begin;
  int end;
  int packs_begin;  // The part that whole, aligned packs cover.
  int packs_end;

  ROWJIT_DEVICE Run(const Tile<Schedule>& tile, const T* first_row, int length) {
    const u64 first = bit_cast<u64>(first_row + tile.first_column);
    begin = int(first % Team::kLine);
    end = begin + Team::rows(tile) * length * int(sizeof(T));
    packs_begin = minimum((begin + kPackBytes - 1) & -kPackBytes, end);
    packs_end = maximum(end & -kPackBytes, packs_begin);
    line = first - begin;
  }

  static ROWJIT_DEVICE int own_pack() { return Team::member() * kPackBytes; }

  ROWJIT_DEVICE bool has_pack(int trip) const {
    return (trip > 0 || own_pack() >= packs_begin) && trip * kTripBytes < packs_end - own_pack();
  }

  // The elements before and after the packs go one to a thread. At `end` or later it has none.
  ROWJIT_DEVICE int own_edge(int trip) const {
    const int at = begin + (Team::member() + trip * Team::kMembers) * int(sizeof(T));
    return at < packs_begin ? at : at + packs_end - packs_begin;
  }

  ROWJIT_DEVICE T* at(int place, int trip = 0) const {
    return bit_cast<T*>(line + u32(place) + u64(trip) * kTripBytes);
  }
};

template <class Schedule, class T, template <class, class> class TeamOf>
class StagedRows {
  using Team = TeamOf<Schedule, T>;
  using GlobalRun = Run<Schedule, T, Team>;
  static constexpr int kSize = sizeof(T);

 public:
  // The rows take the alignment that they have at `first_row`, which is the team's first.
  template <int Bytes>
  ROWJIT_DEVICE StagedRows(Stage<Bytes>& stage, const Tile<Schedule>& tile, const T* first_row)
      : tile_(tile),
        line_(shared_address(&stage) + (Team::kTeams > 1 ? tile.row_in_block() * Team::kRoom : 0)),
        begin_(GlobalRun(tile, first_row, 0).begin),
        own_(line_ + begin_ +
             ((Team::kRows > 1 ? tile.row_in_block() * tile.length : 0) + tile.place_of(0)) *
                 kSize) {
    static_assert(Bytes >= Team::kTeams * Team::kRoom);
    forget_word(own_);
  }

  // The rows may be read after finish_loads(). Of a single row, no column from `end` on is loaded.
  ROWJIT_DEVICE void start_load(const T* first_row) const {
    copy_in({tile_, first_row, tile_.length});
  }
  ROWJIT_DEVICE void start_load(const T* first_row, i64 end) const {
    copy_in({tile_, first_row, Team::kRows == 1 ? tile_.length_before(end) : tile_.length});
  }

  // The place of the team's first element.
  ROWJIT_DEVICE u32 start() const { return line_ + begin_; }

  ROWJIT_DEVICE void next_turn() { own_ += Schedule::kRowsPerBlock * tile_.length * kSize; }

  ROWJIT_DEVICE auto operator[](int i) const {
    return widen<T>(may_touch(i) ? load_shared<kSize>(own_ + tile_.step_to(i) * kSize) : 0);
  }

  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) const {
    const Bits<T> bits = narrow<T>(value);
    if (may_touch(i)) store_shared<kSize>(own_ + tile_.step_to(i) * kSize, bits);
  }

  // The block must have synchronised since the last set().
  ROWJIT_DEVICE void store_to(T* first_row) const {
    const GlobalRun run(tile_, first_row, tile_.length);
    const u32 line = line_ + begin_ - run.begin;
    // The teams of a warp had better all go the same way.
    if (Team::kMembers >= 32 && line % sizeof(Pack) == 0) {
#pragma unroll
      for (int trip = 0; trip < run.kTrips; ++trip) {
        if (!run.has_pack(trip)) continue;
        store_global(true, run.at(run.own_pack(), trip),
                     load_shared<sizeof(Pack)>(line + run.own_pack() + trip * run.kTripBytes),
                     tile_.reuse);
      }
    } else {
#pragma unroll 1
      for (int trip = 0; trip < run.kTrips; ++trip) {
        if (!run.has_pack(trip)) continue;
        store_global(true, run.at(run.own_pack(), trip),
                     gather_pack<T>(line + run.own_pack() + trip * run.kTripBytes), tile_.reuse);
      }
    }
#pragma unroll
    for (int trip = 0; trip < run.kEdgeTrips; ++trip) {
      const int edge = run.own_edge(trip);
      if (edge < run.end) store_bits(run.at(edge), load_shared<kSize>(line + edge));
    }
  }

 private:
  ROWJIT_DEVICE void copy_in(const GlobalRun& run) const {
#pragma unroll
    for (int trip = 0; trip < run.kTrips; ++trip) {
      start_pack_copy(run.has_pack(trip), line_ + run.own_pack() + trip * run.kTripBytes,
                      run.at(run.own_pack(), trip));
    }
    // All the loads are under way before the first is waited for.
    Bits<T> edges[GlobalRun::kEdgeTrips];
#pragma unroll
    for (int trip = 0; trip < run.kEdgeTrips; ++trip)
      edges[trip] = run.own_edge(trip) < run.end ? load_bits(run.at(run.own_edge(trip))) : 0;
#pragma unroll
    for (int trip = 0; trip < run.kEdgeTrips; ++trip) {
      if (run.own_edge(trip) < run.end)
        store_shared<kSize>(line_ + run.own_edge(trip), edges[trip]);
    }
  }

  // Past the end of a row lies the next one, or else unused room that any thread may touch.
  ROWJIT_DEVICE bool may_touch(int i) const { return Team::kRows == 1 || tile_.holds(i); }

  Tile<Schedule> tile_;
  u32 line_;
  int begin_;
  u32 own_;
};

}  // namespace rowjit::device

#endif
