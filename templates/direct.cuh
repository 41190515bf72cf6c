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

template <class Schedule, class T>
class DirectInput {
  static constexpr int kBytes = Schedule::kPack * sizeof(T);

 public:
  ROWJIT_DEVICE DirectInput(const Tile<Schedule>& tile, const T* row) {
    load_where(tile, row, [&](int i) { return tile.holds(i); });
  }

  // Reads no pack that starts at the column `end` or later.
  ROWJIT_DEVICE DirectInput(const Tile<Schedule>& tile, const T* row, i64 end) {
    const int rest = tile.length_before(end) - tile.place_of(0);
    load_where(tile, row, [&](int i) { return tile.step_to(i) < rest; });
  }

  ROWJIT_DEVICE auto operator[](int i) const {
    return unpack<T>(packs_[i / Schedule::kPack], i % Schedule::kPack);
  }

  // Makes the next pass start from the stored bits again, which saves registers.
  ROWJIT_DEVICE void forget() {
#pragma unroll
    for (Pack& pack : packs_) {
#pragma unroll
      for (int i = 0; i < (kBytes + 3) / 4; ++i) forget_word(pack.words[i]);
    }
  }

 private:
  template <class IsWanted>
  ROWJIT_DEVICE void load_where(const Tile<Schedule>& tile, const T* row, IsWanted is_wanted) {
    const T* first = row + tile.column(0);
#pragma unroll
    for (int trip = 0; trip < Schedule::kTrips; ++trip) {
      const int i = trip * Schedule::kPack;
      load_columns<kBytes>(tile.has_row() && is_wanted(i), first + tile.step_to(i), packs_[trip],
                           tile.reuse);
    }
  }

  Pack packs_[Schedule::kTrips] = {};
};

// Without a branch here, the assembler may put off a load until an earlier one has arrived, and the
// thread waits for memory twice. No width is negative.
template <class Schedule>
ROWJIT_DEVICE void issue_loads(const Tile<Schedule>& tile) {
  if (tile.width < 0) trap();
}

template <class Schedule, class T>
class DirectOutput {
 public:
  ROWJIT_DEVICE DirectOutput(const Tile<Schedule>& tile, T* row)
      : first_(row + tile.column(0)), has_row_(tile.has_row()), reuse_(tile.reuse) {}

  // Elements come in order, and a pack is stored with its last one.
  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) {
    const int at = i % Schedule::kPack;
    if (at == 0) pack_ = {};
    if constexpr (kIsHalf<T>) {
      if (at % 2 == 1) pack_.words[at / 2] = narrow_pair<T>(previous_, for_16_bits(value));
      previous_ = for_16_bits(value);
    } else {
      insert<T>(pack_, at, narrow<T>(value));
    }
    if (at == Schedule::kPack - 1) {
      store_columns<Schedule::kPack * sizeof(T)>(has_row_, first_ + Tile<Schedule>::step_to(i - at),
                                                 pack_, reuse_);
    }
  }

 private:
  T* first_;
  bool has_row_;
  Reuse reuse_;
  Pack pack_ = {};
  float previous_ = 0;
};

}  // namespace rowjit::device

#endif
