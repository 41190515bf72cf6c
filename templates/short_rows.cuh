// The k largest of a row that some lanes of a warp hold. Each lane has a few running maxima. The
// k-th largest of those is a bound that little more than k elements reach, and only they are
// sorted.
#ifndef ROWJIT_SHORT_ROWS_CUH
#define ROWJIT_SHORT_ROWS_CUH

#include "order.cuh"
#include "picks.cuh"

namespace rowjit::device {

template <class Schedule, class T>
struct HeldSpace {
  static constexpr int kPerPack = kElementsPerPack<T>;
  static constexpr int kPacks = (Tile<Schedule>::kElementsPerThread + kPerPack - 1) / kPerPack;

  Pack packs[kPacks][Tile<Schedule>::kThreads];
};

// A row's values in its lanes' registers, and in shared memory, where any column can be looked up.
template <class Schedule, class T>
class HeldRow {
  using Space = HeldSpace<Schedule, T>;
  static constexpr int kPer = Space::kPerPack;

 public:
  ROWJIT_DEVICE explicit HeldRow(Space& space) : space_(space) {
#pragma unroll
    for (T& value : values_) value = lowest<T>();
  }

  ROWJIT_DEVICE void set(const Tile<Schedule>& tile, int i, T value) {
    values_[i] = tile.holds(i) ? value : lowest<T>();
  }

  // After the last set().
  ROWJIT_DEVICE void publish() {
#pragma unroll
    for (int at = 0; at < Space::kPacks; ++at) {
      Pack pack = {};
#pragma unroll
      for (int i = 0; i < kPer; ++i) insert<T>(pack, i, bit_cast<Bits<T>>(values_[at * kPer + i]));
      store(space_.packs[at] + thread_index(), pack);
    }
    sync_warp();
  }

  ROWJIT_DEVICE T operator[](int i) const { return values_[i]; }

  // The same for an `i` that is not a constant.
  ROWJIT_DEVICE T own(u32 i) const { return of_thread(thread_index(), i); }

  ROWJIT_DEVICE T at(i64 column) const {
    constexpr u32 kLanes = Schedule::kThreadsPerRow;
    const u32 pack = u32(column) / Schedule::kPack;
    return of_thread(thread_index() / kLanes * kLanes + pack % kLanes,
                     pack / kLanes * Schedule::kPack + u32(column) % Schedule::kPack);
  }

 private:
  ROWJIT_DEVICE T of_thread(u32 thread, u32 i) const {
    return load(reinterpret_cast<const T*>(space_.packs[i / kPer] + thread) + i % kPer);
  }

  Space& space_;
  T values_[Space::kPacks * kPer];
};

// The lengths are odd, so that the rows of a warp start in different banks.
template <class Schedule, class T, int MostPicks, int Room>
struct ShortListSpace {
  Entry<T, int> lists[Schedule::kRowsPerBlock][Room | 1];
  int picks[Schedule::kRowsPerBlock][MostPicks | 1];
};

template <class Schedule, class T, int MostPicks, int Room>
class ShortTopK {
  using Item = Entry<T, int>;
  using Count = float;  // Integers would share their half of the cores with all the comparisons.
  static constexpr int kLanes = Schedule::kThreadsPerRow;
  static constexpr int kElements = Tile<Schedule>::kElementsPerThread;
  static constexpr int kWanted = (2 * MostPicks + kLanes - 1) / kLanes;
  static constexpr int kMaxima = kWanted < kElements ? kWanted : kElements;  // Of each lane.
  static constexpr int kWords = (kElements + 31) / 32;

 public:
  ROWJIT_DEVICE ShortTopK(ShortListSpace<Schedule, T, MostPicks, Room>& space,
                          const Tile<Schedule>& tile, const HeldRow<Schedule, T>& row)
      : tile_(tile),
        row_(row),
        list_(space.lists[tile.row_in_block()]),
        picks_(space.picks[tile.row_in_block()]) {}

  ROWJIT_DEVICE PickList<int> top_k(int k) const {
    // No element past the row's end reaches it.
    const T bound = maximum(bound_for(k), value_of_key<T>(key_of(lowest<T>()) + 1));
    u32 passing[kWords] = {};
#pragma unroll
    for (int i = 0; i < kElements; ++i) {
      if (!(row_[i] < bound)) passing[i / 32] |= 1U << i % 32;
    }
    u32 count = 0;
#pragma unroll
    for (const u32 word : passing) count += count_bits(word);
    const u32 before = scan_lanes<Sum, kLanes>(count);
    const bool is_listed = count >= u32(k) && count <= Room;
    if (lanes_where(!is_listed && tile_.has_row()) != 0) {
      pick_one_by_one(k);
    } else {
      if (is_listed) list(passing, before);
      sync_warp();
      if (is_listed) rank(int(count), k);
    }
    sync_warp();
    return {picks_};
  }

 private:
  // Every value would pass a comparison with NaN, so infinity stands in for that.
  ROWJIT_DEVICE T bound_for(int k) const {
    T maxima[kMaxima];
#pragma unroll
    for (int first = 0; first < kMaxima; ++first) {
      T largest = row_[first];
#pragma unroll
      for (int i = first + kMaxima; i < kElements; i += kMaxima)
        largest = maximum(largest, row_[i]);
      maxima[first] = largest < highest<T>() ? largest : highest<T>();
    }
    if constexpr (kLanes * kMaxima * kMaxima > 64) {
      Key<T> keys[kMaxima];
#pragma unroll
      for (int i = 0; i < kMaxima; ++i) keys[i] = key_of(maxima[i]);
      return value_of_key<T>(key_reached_by<kLanes>(keys, k));
    } else {
      return kth_by_counting(maxima, k);
    }
  }

  static ROWJIT_DEVICE T kth_by_counting(const T (&values)[kMaxima], int k) {
    Count above[kMaxima] = {};
#pragma unroll
    for (int apart = 0; apart < kLanes; ++apart) {
#pragma unroll
      for (const T value : values) {
        const T other = apart == 0 ? value : shuffle_xor(value, apart);
#pragma unroll
        for (int i = 0; i < kMaxima; ++i) above[i] += Count(other > values[i]);
      }
    }
    T least = highest<T>();
#pragma unroll
    for (int i = 0; i < kMaxima; ++i)
      least = above[i] < Count(k) ? minimum(least, values[i]) : least;
    if constexpr (kIsSame<T, i64>) {
      return reduce_lanes<Min, kLanes>(least);
    } else {
      return -reduce_lanes<Max, kLanes>(-least);
    }
  }

  ROWJIT_DEVICE Item item(u32 i) const {
    const u32 step = i / Schedule::kPack * tile_.kColumnsPerTrip + i % Schedule::kPack;
    return Item::of(key_of(row_.own(i)), tile_.place_of(0) + int(step));
  }

  ROWJIT_DEVICE void list(const u32 (&passing)[kWords], u32 slot) const {
#pragma unroll
    for (int word = 0; word < kWords; ++word) {
      for (u32 bits = passing[word]; bits != 0; bits &= bits - 1)
        store(list_ + slot++, item(word * 32 + lowest_bit(bits)));
    }
  }

  // An entry's place is the number of those that come before it.
  ROWJIT_DEVICE void rank(int count, int k) const {
    constexpr int kAtOnce = kWanted < 4 ? kWanted : 4;
    for (int first = tile_.thread_in_row(); first < count; first += kAtOnce * kLanes) {
      Item own[kAtOnce];
      Count places[kAtOnce] = {};
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        own[i] = first + i * kLanes < count ? load(list_ + first + i * kLanes) : Item::last();
#pragma unroll 4
      for (int at = 0; at < count; ++at) {
        const Item other = load(list_ + at);
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          if (other.comes_before(own[i])) places[i] += 1;
        }
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (int(places[i]) < k) store(picks_ + int(places[i]), own[i].column());
      }
    }
  }

  // For rows with many equal values, or with too few above the lowest.
  ROWJIT_DEVICE void pick_one_by_one(int k) const {
    Item previous = Item::last();
#pragma unroll 1
    for (int j = 0; j < k; ++j) {
      Item best = Item::last();
#pragma unroll 2
      for (u32 i = 0; i < kElements; ++i) {
        const Item next = item(i);
        if ((j == 0 || previous.comes_before(next)) && next.comes_before(best)) best = next;
      }
      previous.key = reduce_lanes<Max, kLanes>(best.key);
      previous.inverted_column =
          reduce_lanes<Max, kLanes>(best.key == previous.key ? best.inverted_column : 0);
      if (tile_.thread_in_row() == 0) store(picks_ + j, previous.column());
    }
  }

  const Tile<Schedule>& tile_;
  const HeldRow<Schedule, T>& row_;
  Item* list_;
  int* picks_;
};

}  // namespace rowjit::device

#endif
