// Aligned rows: each thread moves its own packs between global memory and its registers.
#ifndef ROWJIT_DIRECT_CUH
#define ROWJIT_DIRECT_CUH

#include "tile.cuh"

namespace rowjit::device {

// A pack has as many columns in every operand, so in all but the widest it has fewer bytes.
template <int Bytes>
ROWJIT_DEVICE void load_columns(bool wanted, const void* from, Pack& pack, Reuse reuse) {
  if constexpr (Bytes == sizeof(Pack)) {
    load_global(wanted, from, pack, reuse);
  } else if (wanted) {
    const u64 bits = load(static_cast<const typename Unsigned<Bytes>::Type*>(from));
    insert<u64>(pack, 0, bits);
  }
}

template <int Bytes>
ROWJIT_DEVICE void store_columns(bool wanted, void* to, const Pack& pack, Reuse reuse) {
  if constexpr (Bytes == sizeof(Pack)) {
    store_global(wanted, to, pack, reuse);
  } else if (wanted) {
    using Stored = typename Unsigned<Bytes>::Type;
    store(static_cast<Stored*>(to), static_cast<Stored>(u64{pack.words[1]} << 32 | pack.words[0]));
  }
}

// A thread's elements of an input, as they are stored. A pack of an input with one value a column
// may take several accesses, as its dtype may be wider than those of the rows.
template <class Schedule, class T>
class HeldPacks {
 public:
  static constexpr int kPerLoad =
      Schedule::kPack < kElementsPerPack<T> ? Schedule::kPack : kElementsPerPack<T>;
  static constexpr int kBytes = kPerLoad * sizeof(T);

  ROWJIT_DEVICE auto operator[](int i) const {
    return unpack<T>(packs_[i / kPerLoad], i % kPerLoad);
  }

  // Makes the next pass start from the stored bits again, which saves registers.
  ROWJIT_DEVICE void forget() {
#pragma unroll
    for (Pack& pack : packs_) {
#pragma unroll
      for (int i = 0; i < (kBytes + 3) / 4; ++i) forget_word(pack.words[i]);
    }
  }

 protected:
  // Calls visit(i, pack) with the first element of each access.
  template <class Visit>
  ROWJIT_DEVICE void for_each_load(Visit visit) {
#pragma unroll
    for (int i = 0; i < Tile<Schedule>::kElementsPerThread; i += kPerLoad)
      visit(i, packs_[i / kPerLoad]);
  }

  // `first` is the thread's element 0, and is_wanted() gets the first element of each pack.
  template <class IsWanted>
  ROWJIT_DEVICE void load_where(const T* first, Reuse reuse, IsWanted is_wanted) {
    for_each_load([&](int i, Pack& pack) {
      load_columns<kBytes>(is_wanted(i - i % Schedule::kPack), first + Tile<Schedule>::step_to(i),
                           pack, reuse);
    });
  }

  ROWJIT_DEVICE void put(int i, Bits<T> bits) {
    insert<T>(packs_[i / kPerLoad], i % kPerLoad, bits);
  }

 private:
  Pack packs_[Tile<Schedule>::kElementsPerThread / kPerLoad] = {};
};

template <class Schedule, class T>
class DirectInput : public HeldPacks<Schedule, T> {
 public:
  ROWJIT_DEVICE DirectInput(const Tile<Schedule>& tile, const T* row) {
    this->load_where(row + tile.column(0), tile.reuse,
                     [&](int i) { return tile.has_row() && tile.holds(i); });
  }

  // Reads no pack that starts at the column `end` or later.
  ROWJIT_DEVICE DirectInput(const Tile<Schedule>& tile, const T* row, i64 end) {
    const int rest = tile.length_before(end) - tile.place_of(0);
    this->load_where(row + tile.column(0), tile.reuse,
                     [&](int i) { return tile.has_row() && tile.step_to(i) < rest; });
  }
};

// Works out where a thread's loads start, while the previous kernel still runs. Without the branch,
// which no call takes, the assembler would move the wait for that kernel to before this.
template <class Schedule, class... T>
ROWJIT_DEVICE void aim_loads(const Tile<Schedule>& tile, i64 rows, const T*... starts_of_rows) {
  (work_out(starts_of_rows + tile.column(0)), ...);
  if (rows < 0) trap();
}

// Without a branch here, the assembler may put off a load until an earlier one has arrived, and the
// thread waits for memory twice. No width is negative.
template <class Schedule>
ROWJIT_DEVICE void issue_loads(const Tile<Schedule>& tile) {
  if (tile.width < 0) trap();
}

// A pack of results, which come in order.
template <class T>
struct FillingPack {
  Pack pack = {};
  float previous = 0;

  template <class Value>
  ROWJIT_DEVICE void set(int at, Value value) {
    if (at == 0) pack = {};
    if constexpr (kNarrowsInPairs<T>) {
      using Pair = typename Unsigned<2 * sizeof(T)>::Type;
      if (at % 2 == 1) insert<Pair>(pack, at / 2, narrow_pair<T>(previous, for_16_bits(value)));
      previous = for_16_bits(value);
    } else {
      insert<T>(pack, at, narrow<T>(value));
    }
  }
};

template <class Schedule, class T>
class DirectOutput {
 public:
  ROWJIT_DEVICE DirectOutput(const Tile<Schedule>& tile, T* row)
      : first_(row + tile.column(0)), has_row_(tile.has_row()), reuse_(tile.reuse) {}

  // Elements come in order, and a pack is stored with its last one.
  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) {
    const int at = i % Schedule::kPack;
    filling_.set(at, value);
    if (at == Schedule::kPack - 1) {
      store_columns<Schedule::kPack * sizeof(T)>(has_row_, first_ + Tile<Schedule>::step_to(i - at),
                                                 filling_.pack, reuse_);
    }
  }

 private:
  T* first_;
  bool has_row_;
  Reuse reuse_;
  FillingPack<T> filling_;
};

}  // namespace rowjit::device

#endif
