// Aligned rows: each thread moves its own packs between global memory and its registers.
#ifndef ROWJIT_DIRECT_CUH
#define ROWJIT_DIRECT_CUH

#include "tile.cuh"

namespace rowjit {

template <class Schedule, class T>
ROWJIT_DEVICE T* first_element(const Tile<Schedule>& tile, T* tensor) {
  return tensor + (tile.row() * tile.width + tile.column(0));
}

template <class Schedule, class T>
class DirectInput {
 public:
  // All loads are issued before the first use, so that their latencies overlap.
  ROWJIT_DEVICE DirectInput(const Tile<Schedule>& tile, const T* tensor) {
    const T* first = first_element(tile, tensor);
#pragma unroll
    for (int trip = 0; trip < Schedule::kTrips; ++trip) {
      const int i = trip * Schedule::kPack;
      load_global(tile.has_row() && tile.holds(i), first + tile.step_to(i), packs_[trip]);
    }
  }

  ROWJIT_DEVICE auto operator[](int i) const {
    const u32* words = packs_[i / Schedule::kPack].words;
    const int at = i % Schedule::kPack;
    if constexpr (kIsSame<T, bf16>) {
      return bit_cast<float>(at % 2 == 0 ? words[at / 2] << 16 : words[at / 2] & 0xffff0000U);
    } else if constexpr (sizeof(T) == 8) {
      return widen<T>(u64{words[2 * at + 1]} << 32 | words[2 * at]);
    } else {
      return widen<T>(words[at * sizeof(T) / 4] >> (at * sizeof(T) % 4 * 8));
    }
  }

  // Makes the next pass start from the stored bits again, which saves registers.
  ROWJIT_DEVICE void forget() {
#pragma unroll
    for (Pack& pack : packs_) {
#pragma unroll
      for (u32& word : pack.words) forget_word(word);
    }
  }

 private:
  Pack packs_[Schedule::kTrips] = {};
};

template <class Schedule, class T>
class DirectOutput {
 public:
  ROWJIT_DEVICE DirectOutput(const Tile<Schedule>& tile, T* tensor)
      : first_(first_element(tile, tensor)), has_row_(tile.has_row()) {}

  // Elements come in order, and a pack is stored with its last one.
  template <class Real>
  ROWJIT_DEVICE void set(int i, Real value) {
    const int at = i % Schedule::kPack;
    if (at == 0) pack_ = {};
    if constexpr (sizeof(T) == 2) {
      if (at % 2 == 1) pack_.words[at / 2] = narrow_pair<T>(previous_, value);
      previous_ = value;
    } else {
      insert<T>(pack_, at, narrow<T>(value));
    }
    if (at == Schedule::kPack - 1) {
      store_global(has_row_, first_ + Tile<Schedule>::step_to(i - at), pack_);
    }
  }

 private:
  T* first_;
  bool has_row_;
  Pack pack_ = {};
  float previous_ = 0;
};

}  // namespace rowjit

#endif
