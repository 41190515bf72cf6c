// Rows side by side, in operands that each lie in their own way: a tile is a box of rows and
// columns, and an operand may be contiguous along either. The block moves it as runs along that
// axis, with wide accesses, and shared memory does the transposing.
#ifndef ROWJIT_BOX_CUH
#define ROWJIT_BOX_CUH

#include "stage.cuh"
#include "strides.cuh"

namespace rowjit::device {

// Divides with one multiplication. It is exact while the dividend times the divisor is below 2^31.
class SmallDivisor {
 public:
  ROWJIT_DEVICE explicit SmallDivisor(u32 divisor)
      : factor_(0x7fffffffU / maximum(divisor, 1U) + 1) {}

  friend ROWJIT_DEVICE int operator/(int value, const SmallDivisor& divisor) {
    u32 low = 0;
    u32 high = 0;
    multiply_wide(2 * u32(value), divisor.factor_, low, high);
    return int(high);
  }

 private:
  u32 factor_;
};

// An element of a box.
struct Spot {
  int run;
  int along;
};

// One operand's box in global memory. If it is contiguous along neither axis, it has no packs.
template <class Schedule, class T>
struct Runs {
  static constexpr int kThreads = Tile<Schedule>::kThreads;
  static constexpr int kPerPack = kElementsPerPack<T>;

  bool are_columns;  // Whether each run is a column. If not, it is a row.
  int count;
  int length;
  i64 stride;  // From one run to the next.
  i64 step;    // Along a run.
  T* first;

  // Whether they are taken as a single run. Rows that would then meet in a bank of shared memory
  // are whole sectors anyway.
  bool are_joined;

  // `row` is this thread's.
  ROWJIT_DEVICE Runs(const Tile<Schedule>& tile, const T* row, const Strides& strides)
      : are_columns(strides.rows[0] == 1 || strides.column != 1),
        count(are_columns ? tile.length : tile.rows),
        length(are_columns ? tile.rows : tile.length),
        stride(are_columns ? strides.column : strides.rows[0]),
        step(are_columns ? strides.rows[0] : 1),
        first(const_cast<T*>(row) - tile.row_in_block() * strides.rows[0] +
              tile.first_column * strides.column),
        are_joined(step == 1 && stride == length && length * sizeof(T) % 32 != 0) {}

  // Calls move(spot, address) for this thread's share of the whole, aligned packs.
  template <class Move>
  ROWJIT_DEVICE void for_each_pack(Move move) const {
    const int each = step == 1 ? joined_length() / kPerPack : 0;
    const SmallDivisor divisor(are_joined ? length : each);
#pragma unroll 2
    for (int at = int(thread_index()); at < joined_count() * each; at += kThreads) {
      const int run = are_joined ? 0 : at / divisor;
      T* start = first + run * stride;
      const int along = head_of(start) + (at - run * each) * kPerPack;
      if (along + kPerPack <= joined_length()) move(spot(run, along, divisor), start + along);
    }
  }

  // The same for the other elements: move(spot, address, fetch(spot, address)). Several are
  // fetched before the first is waited for.
  template <class Fetch, class Move>
  ROWJIT_DEVICE void for_each_edge(Fetch fetch, Move move) const {
    constexpr int kAtOnce = 4;
    const bool start_on_packs = head_of(first) == 0 && (are_joined || stride % kPerPack == 0);
    const int each =
        step == 1 ? joined_length() % kPerPack + (start_on_packs ? 0 : kPerPack) : length;
    if (each == 0) return;
    const SmallDivisor divisor(are_joined ? length : each);
#pragma unroll 1
    for (int at = int(thread_index()); at < joined_count() * each; at += kAtOnce * kThreads) {
      Edge edges[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        edges[i] = edge(at + i * kThreads, each, divisor);
        if (edges[i].exists) edges[i].bits = fetch(edges[i].spot, edges[i].address);
      }
#pragma unroll
      for (const Edge& one : edges) {
        if (one.exists) move(one.spot, one.address, one.bits);
      }
    }
  }

 private:
  struct Edge {
    bool exists;
    Spot spot;
    T* address;
    Bits<T> bits;
  };

  ROWJIT_DEVICE int joined_count() const { return are_joined ? 1 : count; }
  ROWJIT_DEVICE int joined_length() const { return are_joined ? count * length : length; }

  // How many elements come before the first pack.
  static ROWJIT_DEVICE int head_of(const T* start) {
    return int((0 - bit_cast<u64>(start)) % sizeof(Pack) / sizeof(T));
  }

  ROWJIT_DEVICE Spot spot(int run, int along, const SmallDivisor& divisor) const {
    if (!are_joined) return {run, along};
    return {along / divisor, along - along / divisor * length};
  }

  ROWJIT_DEVICE Edge edge(int at, int each, const SmallDivisor& divisor) const {
    const int run = are_joined ? 0 : at / divisor;
    T* start = first + run * stride;
    int along = at - run * each;
    if (const int head = head_of(start); step == 1 && along >= head)
      along += maximum(joined_length() - head, 0) / kPerPack * kPerPack;
    return {run < joined_count() && along < joined_length(), spot(run, along, divisor),
            start + along * step, 0};
  }
};

// In shared memory each run keeps the alignment that it has in global memory.
template <class Schedule, class T>
class StagedBox {
  using GlobalRuns = Runs<Schedule, T>;
  static constexpr int kSize = sizeof(T);
  static constexpr int kPackBytes = sizeof(Pack);
  static constexpr int kPerPack = kElementsPerPack<T>;
  static constexpr int kColumns = kChunkLength<Schedule>;
  static constexpr int kColumnBytes = round_up(Schedule::kRowsPerBlock * kSize, kPackBytes);
  // Neighbouring rows start in different banks.
  static constexpr int kRowBytes = round_up(kColumns * kSize, kPackBytes) | kPackBytes;

 public:
  // The box lies as it does in this operand. `row` is this thread's.
  template <int Bytes>
  ROWJIT_DEVICE StagedBox(Stage<Bytes>& stage, const Tile<Schedule>& tile, const T* row,
                          const Strides& strides)
      : tile_(tile) {
    static_assert(Bytes >= kColumns * (kColumnBytes + kPackBytes) + kPackBytes);
    static_assert(Bytes >= Schedule::kRowsPerBlock * (kRowBytes + kPackBytes) + kPackBytes);
    const GlobalRuns runs(tile, row, strides);
    const int least = runs.are_columns ? kColumnBytes : kRowBytes;
    const int pitch =
        runs.are_joined ? runs.length * kSize : least + int(u64(runs.stride) * kSize % kPackBytes);
    origin_ = shared_address(&stage) + u32(bit_cast<u64>(runs.first) % kPackBytes);
    row_pitch_ = runs.are_columns ? kSize : pitch;
    column_pitch_ = runs.are_columns ? pitch : kSize;
    gap_ = runs.are_columns && !runs.are_joined ? kPackBytes : 0;
    own_ = place(tile.row_in_block(), tile.place_of(0));
    forget_word(own_);
  }

  // The box may be read after finish_loads().
  ROWJIT_DEVICE void start_load(const T* row, const Strides& strides) const {
    const GlobalRuns runs(tile_, row, strides);
    runs.for_each_pack(
        [&](Spot spot, const T* from) { start_pack_copy(true, place(runs, spot), from); });
    runs.for_each_edge([](Spot /*spot*/, const T* from) { return load_bits(from); },
                       [&](Spot spot, const T* /*from*/, Bits<T> bits) {
                         store_shared<kSize>(place(runs, spot), bits);
                       });
  }

  ROWJIT_DEVICE auto operator[](int i) const {
    return widen<T>(has(i) ? load_shared<kSize>(own_place(i)) : 0);
  }

  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) const {
    const Bits<T> bits = narrow<T>(value);
    if (has(i)) store_shared<kSize>(own_place(i), bits);
  }

  // The block must have synchronised since the last set().
  ROWJIT_DEVICE void store_to(T* row, const Strides& strides) const {
    const GlobalRuns runs(tile_, row, strides);
    runs.for_each_pack(
        [&](Spot spot, T* to) { store_global(true, to, pack_at(runs, spot), tile_.reuse); });
    runs.for_each_edge([&](Spot spot, T* /*to*/) { return load_shared<kSize>(place(runs, spot)); },
                       [](Spot /*spot*/, T* to, Bits<T> bits) { store_bits(to, bits); });
  }

 private:
  ROWJIT_DEVICE bool has(int i) const { return tile_.has_row() && tile_.holds(i); }

  ROWJIT_DEVICE u32 place(int row, int column) const {
    return origin_ + row * row_pitch_ + column * column_pitch_ + u32(column) / kPerPack * gap_;
  }
  ROWJIT_DEVICE u32 place(const GlobalRuns& runs, Spot spot) const {
    return runs.are_columns ? place(spot.along, spot.run) : place(spot.run, spot.along);
  }

  ROWJIT_DEVICE u32 own_place(int i) const {
    if (Schedule::kPack > 1) return place(tile_.row_in_block(), tile_.place_of(i));
    // The threads of a row are a power of two, so the gaps of the two distances add up.
    return own_ + tile_.step_to(i) * column_pitch_ + tile_.step_to(i) / kPerPack * gap_;
  }

  ROWJIT_DEVICE Pack pack_at(const GlobalRuns& runs, Spot spot) const {
    const u32 first = place(runs, spot);
    const int step = runs.are_columns ? row_pitch_ : column_pitch_;
    const int pitch = runs.are_columns ? column_pitch_ : row_pitch_;
    const bool is_even = (gap_ == 0 && pitch == runs.length * step) ||
                         (spot.along + kPerPack <= runs.length &&
                          (gap_ == 0 || runs.are_columns || spot.along % kPerPack == 0));
    if (is_even) {
      return step == kSize && first % kPackBytes == 0 ? load_shared<kPackBytes>(first)
                                                      : gather_pack<T>(first, step);
    }
    Pack pack = {};
#pragma unroll
    for (int i = 0; i < kPerPack; ++i) {
      insert<T>(pack, i, load_shared<kSize>(place(runs, spot)));
      if (++spot.along == runs.length) spot = {spot.run + 1, 0};
    }
    return pack;
  }

  Tile<Schedule> tile_;
  u32 origin_;
  int row_pitch_;
  int column_pitch_;
  int gap_;  // After each pack of columns, so that a row's packs lie in different banks.
  u32 own_;
};

}  // namespace rowjit::device

#endif
