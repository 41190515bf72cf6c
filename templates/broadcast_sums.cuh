// The gradient of an input that is broadcast along only some axes. The rows come in sets, and each
// group of blocks stays within one, so that it can add its rows up as for any sum across rows. A
// last kernel totals the parts and the columns that have the same address in the output.
#ifndef ROWJIT_BROADCAST_SUMS_CUH
#define ROWJIT_BROADCAST_SUMS_CUH

#include "strides.cuh"
#include "totals.cuh"

namespace rowjit::device {

// The set of this block. Every set has as many groups.
class RowSet {
 public:
  ROWJIT_DEVICE RowSet(const Rounds& rounds, i64 rows, i64 sets)
      : rows_(rows / sets),
        groups_(rounds.groups() / u32(sets)),
        number_(rounds.group() / groups_),
        group_(rounds.group() - number_ * groups_) {}

  ROWJIT_DEVICE u32 group() const { return group_; }
  ROWJIT_DEVICE u32 groups() const { return groups_; }

  // From the same tile of the first set.
  template <class Schedule>
  ROWJIT_DEVICE Tile<Schedule> place(Tile<Schedule> tile) const {
    if (Schedule::kRowsPerBlock > 1)
      tile.rows = int(minimum<i64>(tile.rows, rows_ - tile.first_row));
    tile.first_row += number_ * rows_;
    return tile;
  }

 private:
  i64 rows_;
  u32 groups_;
  u32 number_;
  u32 group_;
};

// One sum for each of a thread's packs.
template <class Schedule, class T>
class PackSums {
  struct OfPacks : Schedule {
    static constexpr int kPack = 1;
  };

 public:
  ROWJIT_DEVICE void add(const Tile<Schedule>& tile, int i, T term) {
    pack_ = i % Schedule::kPack == 0 ? term : Sum::combine(pack_, term);
    if (i % Schedule::kPack == Schedule::kPack - 1) sums_.add(tile, i / Schedule::kPack, pack_);
  }

  ROWJIT_DEVICE void leave(const Rounds& rounds, const Parts<T>& parts) {
    sums_.leave({rounds.chunks, rounds.chunk_length / Schedule::kPack}, parts);
  }

 private:
  ColumnSums<OfPacks, T> sums_;
  T pack_ = 0;
};

// Some axes of the workspace, the fastest first.
struct AxesOfParts {
  i64 count;
  i64 places;
  i64 sizes[kMaxRowAxes + 2];
  i64 in_parts[kMaxRowAxes + 2];  // The strides.
  i64 in_output[kMaxRowAxes + 2];

  ROWJIT_DEVICE void add(i64 size, i64 stride_in_parts, i64 stride_in_output) {
    if (size == 1) return;
    const i64 axis = load(&count);
    store(&sizes[axis], size);
    store(&in_parts[axis], stride_in_parts);
    store(&in_output[axis], stride_in_output);
    store(&count, axis + 1);
    store(&places, load(&places) * size);
  }

  ROWJIT_DEVICE i64 offset_of(u64 place, const i64* strides) const {
    const int last = int(load(&count)) - 1;
    i64 offset = 0;
#pragma unroll 1
    for (int axis = 0; axis < last; ++axis) {
      const u64 size = load(&sizes[axis]);
      const u64 outer = place / size;
      offset += i64(place - outer * size) * load(&strides[axis]);
      place = outer;
    }
    return last < 0 ? 0 : offset + i64(place) * load(&strides[last]);
  }
};

template <class T>
class BroadcastTotal {
  static constexpr int kThreads = 1024;
  static constexpr int kAtOnce = 8;
  static constexpr i64 kThreadsThatFill = 128 * kThreads;

  // src/lower/row_sums.cpp makes room for it.
  struct Shared {
    AxesOfParts kept;
    AxesOfParts summed;
    double slots[kThreads];
  };
  static_assert(sizeof(Shared) <= 9 * 1024);

 public:
  // Each value of a part stands for `run` columns. That is 0 for a single sum.
  ROWJIT_DEVICE BroadcastTotal(const Parts<T>& parts, u32 count, i64 sets, int run)
      : parts_(parts), parts_of_set_(count / sets), sets_(sets), run_(run) {}

  template <class Out>
  ROWJIT_DEVICE void store_in(Out* output, const RowAxes& axes, const Strides& strides) const {
    Shared& shared = shared_memory<Shared>();
    sync_block();
    if (thread_index() == 0) sort_axes(shared, axes, strides);
    sync_block();
    const i64 elements = load(&shared.kept.places);
    const i64 terms = parts_.length == 0 ? 0 : load(&shared.summed.places);
    // Neighbouring threads go where the workspace is contiguous: along the terms, or the elements.
    const bool along_terms = run_ == 0 || strides.column == 0;
    const u32 sharers = sharers_of(elements, terms, along_terms);
    const u32 at_once = kThreads / sharers;
    const u32 share = along_terms ? thread_index() % sharers : thread_index() / at_once;
    const u32 own = along_terms ? thread_index() / sharers : thread_index() % at_once;
#pragma unroll 1
    for (i64 first = i64{block_index()} * at_once; first < elements;
         first += i64{block_count()} * at_once) {
      const i64 element = first + own;
      double sum = 0;
      if (element < elements) sum = share_of_sum(shared, element, share, sharers, terms);
#pragma unroll 1
      for (u32 half = sharers / 2; half > 0; half /= 2) {
        if (share >= half && share < 2 * half) store(&shared.slots[thread_index()], sum);
        sync_block();
        if (share < half)
          sum += load(&shared.slots[thread_index() + half * (along_terms ? 1 : at_once)]);
      }
      if (sharers > 1) sync_block();
      if (share == 0 && element < elements) {
        store_bits(output + shared.kept.offset_of(element, shared.kept.in_output),
                   narrow<Out>(T(sum)));
      }
    }
  }

 private:
  // The workspace has the axes of the columns, then the parts of a set, then the axes of the sets.
  ROWJIT_DEVICE void sort_axes(Shared& shared, const RowAxes& axes, const Strides& strides) const {
    store(&shared.kept.count, i64{0});
    store(&shared.kept.places, i64{1});
    store(&shared.summed.count, i64{0});
    store(&shared.summed.places, i64{1});
    i64 step = 1;
    const auto add = [&](i64 size, i64 stride) {
      (stride == 0 ? shared.summed : shared.kept).add(size, step, stride);
      step *= size;
    };
    if (run_ > 0 && axes.inner_width > 0) add(axes.inner_width / run_, strides.column);
#pragma unroll 1
    for (i64 axis = axes.count; run_ > 0 && axis < axes.count + axes.outer_column_axes; ++axis)
      add(axes.sizes[axis], strides.rows[axis]);
    step = parts_.pitch;
    add(parts_of_set_, 0);
    i64 axis = axes.count;
#pragma unroll 1
    for (i64 sets = 1; sets < sets_;) sets *= axes.sizes[--axis];
#pragma unroll 1
    for (; axis < axes.count; ++axis) add(axes.sizes[axis], strides.rows[axis]);
  }

  // How many threads share an element. The others of a block keep its loads in whole sectors.
  static ROWJIT_DEVICE u32 sharers_of(i64 elements, i64 terms, bool along_terms) {
    const u32 most = along_terms ? kThreads : kThreads / 8;
    u32 sharers = 1;
    while (sharers < most && sharers * kAtOnce < terms &&
           (elements * sharers < kThreadsThatFill || (along_terms && sharers < 32)))
      sharers *= 2;
    return sharers;
  }

  // A thread may have very many terms, so it adds them up in f64.
  ROWJIT_DEVICE double share_of_sum(const Shared& shared, i64 element, u32 share, u32 sharers,
                                    i64 terms) const {
    const T* from = parts_.values + shared.kept.offset_of(element, shared.kept.in_parts);
    double sum = 0;
#pragma unroll 1
    for (i64 first = share; first < terms; first += kAtOnce * sharers) {
      T values[kAtOnce] = {};
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (const i64 term = first + i * sharers; term < terms)
          values[i] = load(from + shared.summed.offset_of(term, shared.summed.in_parts));
      }
      sum += sum_in_pairs<kAtOnce>([&](int i) { return values[i]; });
    }
    return sum;
  }

  Parts<T> parts_;
  i64 parts_of_set_;
  i64 sets_;
  int run_;
};

}  // namespace rowjit::device

#endif
