// Rows that are groups of channels in images with their channels last. A row has a few neighbouring
// elements in each pixel, and those of the next row follow them. So the tile has one run in each
// pixel, and it lies in shared memory as these runs, one after another.
#ifndef ROWJIT_GROUPS_CUH
#define ROWJIT_GROUPS_CUH

#include "stage.cuh"
#include "strides.cuh"

namespace rowjit::device {

template <class Schedule, class T>
class StagedGroups {
  static constexpr int kSize = sizeof(T);
  static constexpr int kThreads = Tile<Schedule>::kThreads;
  static constexpr int kMostChannels = 64;  // As in src/schedule/operands.hpp.

 public:
  template <int Bytes>
  ROWJIT_DEVICE StagedGroups(Stage<Bytes>& stage, const Tile<Schedule>& tile, const RowAxes& axes)
      : tile_(tile),
        axes_(axes),
        channels_(int(axes.inner_width)),
        reciprocal_(u32(axes.inner_reciprocal >> 32) + 1),
        first_pixel_(quotient(u32(tile.first_column), axes.inner_reciprocal)),
        lead_(int(u32(tile.first_column) - first_pixel_ * channels_)),
        start_(shared_address(&stage)) {
    static_assert(Bytes >=
                  (kChunkLength<Schedule> + 2 * kMostChannels) * Schedule::kRowsPerBlock * kSize);
  }

  // `row` is this thread's. The tile may be read after finish_loads().
  ROWJIT_DEVICE void start_load(const T* row, const Strides& strides) const {
    const auto load_one = [](u32 staged, const T* from) {
      store_shared<kSize>(staged, load_bits(from));
    };
    // If all pixels share their values, each thread has one pack to load. Were it to load that for
    // each pixel, all blocks would queue for the same line of the L2 cache.
    const bool is_shared = strides.rows[axes_.count] == 0;
    bool has_pack = false;
    Pack pack = {};
    const auto load_pack = [&](u32 staged, const T* from) {
      if (!is_shared) return start_pack_copy(true, staged, from);
      load_global(!has_pack, from, pack, Reuse::maybe);
      has_pack = true;
      store_shared<sizeof(Pack)>(staged, pack);
    };
    move(row, strides, load_pack, load_one);
  }

  ROWJIT_DEVICE auto operator[](int i) const {
    return widen<T>(load_shared<kSize>(place(tile_.place_of(i))));
  }

  template <class Value>
  ROWJIT_DEVICE void set(int i, Value value) const {
    store_shared<kSize>(place(tile_.place_of(i)), narrow<T>(value));
  }

  // The block must have synchronised since the last set().
  ROWJIT_DEVICE void store_to(T* row, const Strides& strides) const {
    move(
        row, strides,
        [&](u32 staged, T* to) {
          store_global(true, to, load_shared<sizeof(Pack)>(staged), tile_.reuse);
        },
        [](u32 staged, T* to) { store_bits(to, load_shared<kSize>(staged)); });
  }

 private:
  // Counted from the tile's first, as the columns are.
  ROWJIT_DEVICE int pixel_of(int column) const {
    u32 low = 0;
    u32 high = 0;
    multiply_wide(u32(lead_ + column), reciprocal_, low, high);
    return int(high);
  }

  ROWJIT_DEVICE u32 place(int column) const {
    return start_ + (tile_.row_in_block() * channels_ + lead_ + column) * kSize +
           pixel_of(column) * ((Schedule::kRowsPerBlock - 1) * kSize * channels_);
  }

  // Whole pixels move in packs, if the operand lies as it should and is aligned.
  template <class Element, class MovePack, class MoveOne>
  ROWJIT_DEVICE void move(Element* row, const Strides& strides, MovePack move_pack,
                          MoveOne move_one) const {
    const i64 apart = strides.rows[axes_.count];
    row += first_pixel_ * apart;
    Element* corner = row - tile_.row_in_block() * strides.rows[0];
    const u32 run_bytes = tile_.rows * channels_ * kSize;
    const u32 pitch = Schedule::kRowsPerBlock * channels_ * kSize;
    const u32 packs = run_bytes / sizeof(Pack);
    const int first = lead_ > 0 ? 1 : 0;
    const int end = pixel_of(tile_.length);
    const u32 addresses = u32(bit_cast<u64>(corner)) | u32(apart) * kSize | run_bytes | pitch;
    int head = tile_.length;
    int tail = tile_.length;
    if (strides.column == 1 && strides.rows[0] == channels_ && addresses % sizeof(Pack) == 0 &&
        packs <= kThreads && first < end) {
      head = first * channels_ - lead_;
      tail = end * channels_ - lead_;
      const int step = int(kThreads / packs);
      const int own = int(thread_index() / packs);
      const u32 within = (thread_index() - own * packs) * u32(sizeof(Pack));
#pragma unroll 2
      for (int pixel = own < step ? first + own : end; pixel < end; pixel += step)
        move_pack(start_ + pixel * pitch + within, bytes_after(corner + pixel * apart, within));
    }
    const int others = tile_.has_row() ? head + tile_.length - tail : 0;
#pragma unroll 1
    for (int at = tile_.thread_in_row(); at < others; at += Schedule::kThreadsPerRow) {
      const int column = at < head ? at : at - head + tail;
      const int pixel = pixel_of(column);
      move_one(place(column),
               row + pixel * apart + (lead_ + column - pixel * channels_) * strides.column);
    }
  }

  Tile<Schedule> tile_;
  const RowAxes& axes_;
  int channels_;  // Of a row in each pixel.
  u32 reciprocal_;
  u32 first_pixel_;
  int lead_;  // The channels of that pixel that come before the tile.
  u32 start_;
};

}  // namespace rowjit::device

#endif
