// Rows at any address and of any width. A block's tile is one run of elements in global memory.
// The block copies that run to shared memory with wide, aligned accesses, and there each thread
// picks out its own columns. Results go back the same way.
#ifndef ROWJIT_STAGED_CUH
#define ROWJIT_STAGED_CUH

#include "stage.cuh"

namespace rowjit::device {

// A tile's elements in global memory. Places count bytes from the start of the first one's line.
template <class Schedule, class T>
struct Run {
  static constexpr int kPackBytes = sizeof(Pack);
  static constexpr int kTripBytes = Tile<Schedule>::kThreads * kPackBytes;
  static constexpr int kTrips = (sizeof(Stage<Schedule, T>) + kTripBytes - 1) / kTripBytes;

  u64 line;
  int begin;
  int end;
  int packs_begin;  // The part that whole, aligned packs cover.
  int packs_end;

  ROWJIT_DEVICE Run(const Tile<Schedule>& tile, const T* first_row, int length) {
    const u64 first = bit_cast<u64>(first_row + tile.first_column);
    begin = int(first % kLineBytes);
    end = begin + tile.rows * length * int(sizeof(T));
    packs_begin = minimum((begin + kPackBytes - 1) & -kPackBytes, end);
    packs_end = maximum(end & -kPackBytes, packs_begin);
    line = first - begin;
  }

  static ROWJIT_DEVICE int own_pack() { return int(thread_index()) * kPackBytes; }

  ROWJIT_DEVICE bool has_pack(int trip) const {
    return (trip > 0 || own_pack() >= packs_begin) && trip * kTripBytes < packs_end - own_pack();
  }

  // The elements before and after the packs go one to a thread. At `end` or later it has none.
  ROWJIT_DEVICE int own_edge() const {
    const int at = begin + int(thread_index() * sizeof(T));
    return at < packs_begin ? at : at + packs_end - packs_begin;
  }

  ROWJIT_DEVICE T* at(int place, int trip = 0) const {
    return bit_cast<T*>(line + u32(place) + u64(trip) * kTripBytes);
  }
};

template <class Schedule, class T>
class StagedRows {
  using GlobalRun = Run<Schedule, T>;
  static constexpr int kSize = sizeof(T);

 public:
  // The rows take the alignment that they have at `first_row`.
  ROWJIT_DEVICE StagedRows(Stage<Schedule, T>& stage, const Tile<Schedule>& tile,
                           const T* first_row)
      : tile_(tile),
        line_(shared_address(&stage)),
        begin_(GlobalRun(tile, first_row, 0).begin),
        own_(line_ + begin_ + (tile.row_in_block() * tile.length + tile.place_of(0)) * kSize) {
    forget_word(own_);
  }

  // The rows may be read after finish_loads(). Of a single row, no column from `end` on is loaded.
  ROWJIT_DEVICE void start_load(const T* first_row) const {
    copy_in({tile_, first_row, tile_.length});
  }
  ROWJIT_DEVICE void start_load(const T* first_row, i64 end) const {
    copy_in(
        {tile_, first_row, Schedule::kRowsPerBlock == 1 ? tile_.length_before(end) : tile_.length});
  }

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
    if (line % sizeof(Pack) == 0) {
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
                     gather(line + run.own_pack() + trip * run.kTripBytes), tile_.reuse);
      }
    }
    const int edge = run.own_edge();
    if (edge < run.end) store_bits(run.at(edge), load_shared<kSize>(line + edge));
  }

 private:
  ROWJIT_DEVICE void copy_in(const GlobalRun& run) const {
#pragma unroll
    for (int trip = 0; trip < run.kTrips; ++trip) {
      start_pack_copy(run.has_pack(trip), line_ + run.own_pack() + trip * run.kTripBytes,
                      run.at(run.own_pack(), trip));
    }
    const int edge = run.own_edge();
    if (edge < run.end) store_shared<kSize>(line_ + edge, load_bits(run.at(edge)));
  }

  // Past the end of a row lies the next one, or else unused room that any thread may touch.
  ROWJIT_DEVICE bool may_touch(int i) const {
    return Schedule::kRowsPerBlock == 1 || tile_.holds(i);
  }

  // A pack from a place that is not aligned.
  static ROWJIT_DEVICE Pack gather(u32 from) {
    Pack pack = {};
#pragma unroll
    for (int i = 0; i < kElementsPerPack<T>; ++i) {
      insert<T>(pack, i, load_shared<kSize>(from + i * kSize));
    }
    return pack;
  }

  Tile<Schedule> tile_;
  u32 line_;
  int begin_;
  u32 own_;
};

}  // namespace rowjit::device

#endif
