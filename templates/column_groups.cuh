// Groups of `Size` neighbouring columns: operands with a value for each, and reductions over them.
// A tile starts at a multiple of its pack, and of any group that stays within a warp.
#ifndef ROWJIT_COLUMN_GROUPS_CUH
#define ROWJIT_COLUMN_GROUPS_CUH

#include "tile.cuh"

namespace rowjit::device {

template <int Size>
ROWJIT_DEVICE i64 group_of(i64 column) {
  return i64(u64(column) / Size);
}

template <int Size>
ROWJIT_DEVICE bool starts_group(i64 column) {
  return u64(column) % Size == 0;
}

template <int Size>
ROWJIT_DEVICE i64 groups_in(i64 width) {
  return group_of<Size>(width + Size - 1);
}

// A thread's values: one for each run of its elements that is sure to lie within a group.
template <class Schedule, int Size, class T>
struct GroupValues {
  static constexpr int kPack = Schedule::kPack;
  static constexpr int kRun = kPack % Size == 0 ? Size : (Size % kPack == 0 ? kPack : 1);
  static constexpr int kCount = Tile<Schedule>::kElementsPerThread / kRun;

  ROWJIT_DEVICE T operator[](int i) const { return values[i / kRun]; }

  T values[kCount];
};

// compute(i) gets the first element of each run.
template <class Schedule, int Size, class Compute>
ROWJIT_DEVICE auto for_each_group(Compute compute) {
  GroupValues<Schedule, Size, decltype(compute(0))> results;
#pragma unroll
  for (int run = 0; run < results.kCount; ++run) results.values[run] = compute(run * results.kRun);
  return results;
}

// offset_of(group) says where a group's value lies.
template <int Size, class Schedule, class T, class OffsetOf>
ROWJIT_DEVICE auto gather_for_groups(const Tile<Schedule>& tile, const T* row, OffsetOf offset_of) {
  return for_each_group<Schedule, Size>([&](int i) {
    return widen<T>(load_element<sizeof(T)>(tile.has_row() && tile.holds(i),
                                            row + offset_of(group_of<Size>(tile.column(i)))));
  });
}

template <int Size, class Schedule, class T>
ROWJIT_DEVICE auto load_for_groups(const Tile<Schedule>& tile, const T* row, i64 stride) {
  return gather_for_groups<Size>(tile, row, [&](i64 group) { return group * stride; });
}

// The thread with a group's first column stores its value.
template <int Size, class Schedule, class T, class Value>
ROWJIT_DEVICE void store_for_group(const Tile<Schedule>& tile, int i, T* row, i64 stride,
                                   Value value) {
  if (i % GroupValues<Schedule, Size, T>::kRun != 0) return;
  store_element<sizeof(T)>(tile.has_row() && tile.holds(i) && starts_group<Size>(tile.column(i)),
                           row + group_of<Size>(tile.column(i)) * stride, narrow<T>(value));
}

// A reduction over groups that each lie within a pack, or are the packs of neighbouring lanes.
template <class Schedule, int Size, class Reduction, class T>
class GroupResults : public GroupValues<Schedule, Size, T> {
  using Base = GroupValues<Schedule, Size, T>;
  static constexpr int kLanes = Size / Base::kRun;
  static_assert(kLanes <= Tile<Schedule>::kLanes && (kLanes & (kLanes - 1)) == 0);

 public:
  ROWJIT_DEVICE GroupResults() {
#pragma unroll
    for (T& value : this->values) value = Reduction::template identity<T>();
  }

  ROWJIT_DEVICE void add(const Tile<Schedule>& tile, int i, T term) {
    tile.template accumulate<Reduction>(this->values[i / Base::kRun], i, term);
  }

  ROWJIT_DEVICE void combine_lanes() {
#pragma unroll
    for (T& value : this->values) value = reduce_lanes<Reduction, kLanes>(value);
  }
};

// The workspace of the reductions over any other groups. Each has an area with `pitch` slots a row.
struct GroupSpace {
  u64* slots;
  u32 pitch;
};

// One launch leaves a result for each part of a pack that lies within one group. The next merges
// those of a group into its first slot, from which later launches recall it.
template <class Schedule, int Size, class Reduction, class T>
class GroupArea {
 public:
  ROWJIT_DEVICE GroupArea(const GroupSpace& space, int area, i64 rows)
      : slots_(reinterpret_cast<T*>(space.slots + area * rows * space.pitch)),
        pitch_(space.pitch) {}

  // The elements of a pack come in order.
  ROWJIT_DEVICE void add(const Tile<Schedule>& tile, int i, T term) {
    const i64 column = tile.column(i);
    const int at = i % Schedule::kPack;
    part_ = at == 0 || starts_group<Size>(column) ? term : Reduction::combine(part_, term);
    const bool ends =
        at == Schedule::kPack - 1 || starts_group<Size>(column + 1) || column + 1 == tile.width;
    if (ends && tile.has_row() && tile.holds(i))
      store(slots_ + tile.row() * pitch_ + slot_of(column), part_);
  }

  template <int Lanes, int Threads>
  ROWJIT_DEVICE void merge(i64 rows, i64 width) const {
    const i64 team = (i64{block_index()} * Threads + thread_index()) / Lanes;
    const int lane = int(thread_index() % Lanes);
    const i64 row = team / groups_in<Size>(width);
    const i64 column = team % groups_in<Size>(width) * Size;
    const i64 last = row < rows ? slot_of(minimum<i64>(column + Size, width) - 1) : -1;
    // A lane may add up very many parts, one after another.
    using Wide = decltype(wider(T()));
    Wide total = Reduction::template identity<Wide>();
    for (i64 slot = slot_of(column) + lane; slot <= last; slot += Lanes)
      total = Reduction::combine(total, wider(load(slots_ + row * pitch_ + slot)));
    total = reduce_lanes<Reduction, Lanes>(total);
    if (row < rows && lane == 0) store(slots_ + row * pitch_ + slot_of(column), T(total));
  }

  ROWJIT_DEVICE auto recall(const Tile<Schedule>& tile) const {
    return gather_for_groups<Size>(tile, slots_ + tile.row() * pitch_,
                                   [](i64 group) { return slot_of(group * Size); });
  }

 private:
  static ROWJIT_DEVICE i64 slot_of(i64 column) {
    return group_of<Schedule::kPack>(column) + group_of<Size>(column);
  }

  static ROWJIT_DEVICE double wider(double value) { return value; }
  static ROWJIT_DEVICE i64 wider(i64 value) { return value; }

  T* slots_;
  i64 pitch_;
  T part_ = 0;
};

}  // namespace rowjit::device

#endif
