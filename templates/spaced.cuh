// Rows in whole, aligned packs that need not follow each other. An input may have the stride 0
// along a pack, and then has one value for all of it.
#ifndef ROWJIT_SPACED_CUH
#define ROWJIT_SPACED_CUH

#include "direct.cuh"
#include "strides.cuh"

namespace rowjit::device {

ROWJIT_DEVICE bool repeats_value(i64 stride) { return stride == 0; }
ROWJIT_DEVICE bool repeats_value(const TwoAxes& axes) { return axes.inner == 0; }

template <class T>
ROWJIT_DEVICE Pack pack_of_copies(Bits<T> bits) {
  if constexpr (sizeof(T) == 8) {
    return {{u32(bits), u32(bits >> 32), u32(bits), u32(bits >> 32)}};
  } else {
    const u32 word = bits * (sizeof(T) == 1 ? 0x01010101U : (sizeof(T) == 2 ? 0x00010001U : 1U));
    return {{word, word, word, word}};
  }
}

template <class Schedule, class T>
class SpacedInput : public HeldPacks<Schedule, T> {
  using Held = HeldPacks<Schedule, T>;

 public:
  // Reads no pack that starts at the column `end` or later.
  template <class Stride>
  ROWJIT_DEVICE SpacedInput(const Tile<Schedule>& tile, const T* row, Stride stride,
                            i64 end = highest<i64>()) {
    const int rest = tile.has_row() ? tile.length_before(end) - tile.place_of(0) : 0;
    const auto is_wanted = [&](int i) { return tile.step_to(i - i % Schedule::kPack) < rest; };
    if (repeats_value(stride)) {
      Held::for_each_load([&](int i, Pack& pack) {
        pack = pack_of_copies<T>(is_wanted(i) ? load_bits(row + tile.offset_of(i, stride)) : 0);
      });
    } else {
      Held::for_each_load([&](int i, Pack& pack) {
        load_columns<Held::kBytes>(is_wanted(i), row + tile.offset_of(i, stride), pack, tile.reuse);
      });
    }
  }
};

// The same, loaded as it is needed.
template <class Schedule, class T, class Stride>
class LateSpacedInput {
  using Held = HeldPacks<Schedule, T>;

 public:
  ROWJIT_DEVICE LateSpacedInput(const Tile<Schedule>& tile, const T* row, Stride stride)
      : tile_(tile), row_(row), stride_(stride) {}

  // The elements of a pack come in order.
  ROWJIT_DEVICE auto operator[](int i) {
    if (i % Held::kPerLoad == 0) {
      const T* from = row_ + tile_.offset_of(i, stride_);
      pack_ = pack_of_copies<T>(repeats_value(stride_) ? load_bits(from) : 0);
      load_columns<Held::kBytes>(!repeats_value(stride_), from, pack_, Reuse::maybe);
    }
    return unpack<T>(pack_, i % Held::kPerLoad);
  }

 private:
  Tile<Schedule> tile_;
  const T* row_;
  Stride stride_;
  Pack pack_ = {};
};

template <class Schedule, class T, class Stride>
class SpacedOutput {
 public:
  ROWJIT_DEVICE SpacedOutput(const Tile<Schedule>& tile, T* row, Stride stride)
      : tile_(tile), row_(row), stride_(stride) {}

  // Elements come in order, and a pack is stored with its last one.
  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) {
    const int at = i % Schedule::kPack;
    filling_.set(at, value);
    if (at == Schedule::kPack - 1) {
      store_columns<Schedule::kPack * sizeof(T)>(
          tile_.has_row(), row_ + tile_.offset_of(i - at, stride_), filling_.pack, tile_.reuse);
    }
  }

 private:
  Tile<Schedule> tile_;
  T* row_;
  Stride stride_;
  FillingPack<T> filling_;
};

}  // namespace rowjit::device

#endif
