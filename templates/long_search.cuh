// The steps from which top_k, cutoff and sample search a long row.
//
// The first pass leaves the maxima of some hundred sets of columns. The k-th largest of those is a
// bound that little more than k elements reach, and only the strands that reach it are read again
// to list them. Where that would list too many, histograms narrow the range of values down to one.
// Lists are then sorted or counted, and histograms add integers, so no result shows the order in
// which the threads came.
#ifndef ROWJIT_LONG_SEARCH_CUH
#define ROWJIT_LONG_SEARCH_CUH

#include "bins.cuh"
#include "long_row.cuh"

namespace rowjit::device {

// src/lower/search_space.cpp works out its size.
template <class Schedule, class T, class Column, int Sets, int Room>
struct alignas(Pack) SearchSpace {
  static constexpr int kSets = Sets;
  static constexpr int kRoom = Room;  // For entries in the list.
  static constexpr int kWarps = Schedule::kThreadsPerRow / 32;

  struct List {
    Entry<T, Column> entries[Room];           // Only the first block's is used.
    i64 weights[Room <= 256 ? 2 * Room : 1];  // For a sampler, two for each entry.
  };

  union {
    BinWeights bins;
    List list;
    i64 of_threads[Schedule::kThreadsPerRow];
  };
  MeetingSpace<kWarps, Schedule::kClusterBlocks> of_team;
  MeetingSpace<kWarps, 1> of_block;
  i64 coarse_bins[32];
  Place choices[2];
  u64 words;  // A sampler's random ones.
  Key<T> maxima[Sets];
  u16 strands[Sets];  // Those that reach a bound.
  u32 strand_count;
  u32 entry_count;

  // A barrier of the team must pass between this and the search.
  ROWJIT_DEVICE void open() {
    for (u32 set = thread_index(); set < Sets; set += Schedule::kThreadsPerRow)
      store(maxima + set, Key<T>{0});
    if (thread_index() != 0) return;
    store(&strand_count, 0U);
    store(&entry_count, 0U);
    of_team.open();
  }
};

// `IsFirst` says that the barrier after open() has yet to be waited for.
template <class Row, class Space, bool IsFirst>
class LongSearch {
 public:
  using T = typename Row::Value;
  using Column = typename Row::Index;
  using Crew = typename Row::Crew;
  using Item = Entry<T, Column>;
  static constexpr int kThreads = Row::kThreads;
  static constexpr int kRoom = Space::kRoom;

  // Of random values, the bound for so many lets through about one for each set.
  static constexpr int kMostBounded = Space::kSets * 5 / 9;

  ROWJIT_DEVICE LongSearch(Space& shared, const Row& values)
      : space(shared), row(values), team(shared.of_team), block(shared.of_block) {}

  static ROWJIT_DEVICE void wait_for_opening() {
    if constexpr (IsFirst) Crew::wait();
  }

  // The first pass. The range ends at the row's maximum, and has at least its k largest values. It
  // has all of them unless k is from 1 to kMostBounded.
  ROWJIT_DEVICE KeyRange<T> range_of_largest(i64 k) {
    T maxima[Row::kStrands];
    row.find_maxima(maxima);
    wait_for_opening();
    Key<T> top = 0;
#pragma unroll
    for (int i = 0; i < Row::kStrands; ++i) top = maximum(top, strand_keys_[i] = key_of(maxima[i]));
    if (k < 1 || k > kMostBounded)
      return {key_of(lowest<T>()), team.template reduce<Max>(Meeting::maximum, top)};

    merge_maxima();
    const Place range = by_first_warp([&] {
      Key<T> keys[Space::kSets / 32];
#pragma unroll
      for (int i = 0; i < Space::kSets / 32; ++i)
        top = maximum(top, keys[i] = load(space.maxima + i * 32 + own_lane()));
      const Key<T> bound = maximum(key_reached_by<32>(keys, int(k)), key_of(lowest<T>()));
      return Place{i64(bound), i64(reduce_lanes<Max, 32>(top))};
    });
    return {Key<T>(range.at), Key<T>(range.rest)};
  }

  // Adds those elements in the range whose columns are from `from` to `end` to the `kept` that the
  // list has. It returns the new length, or any number above kRoom if they do not all fit.
  ROWJIT_DEVICE int list(KeyRange<T> range, Column from, Column end, int kept) {
    const T bound = value_of_key<T>(range.low);
    u32 drawn = drawn_;
    const auto has_room = [&] { return int(drawn - drawn_) + kept <= kRoom; };
    const auto offer = [&](T value, Column column) {
      if (!range.has(key_of(value)) || column < from || !has_room()) return;
      drawn = add_to_shared(Crew::in_block(0, &space.entry_count), 1) + 1;
      if (!has_room()) return;
      store(Crew::in_block(0, space.list.entries + (drawn - drawn_) + kept - 1),
            Item::of(key_of(value), column));
    };
    if (const int strands = list_strands(range.low);
        strands <= Space::kSets && end == row.width()) {
      for_each_in_strands(strands, offer);
    } else {
      row.for_each_batch(from, end, [&](const auto& values, auto column_of) {
        u64 passing = 0;
#pragma unroll
        for (int i = 0; i < int(sizeof values / sizeof(T)); ++i)
          passing |= values[i] < bound ? 0 : u64{1} << i;
        for (; passing != 0 && has_room(); passing &= passing - 1) {
          const Column column = column_of(lowest_bit(passing));
          if (column < minimum(end, row.end_of_run())) offer(row.at(column), column);
        }
      });
    }
    const u32 before = drawn_;
    drawn_ = team.template reduce<Max>(Meeting::barrier, drawn);
    return int(drawn_ - before) + kept;
  }

  // The largest key in the range at which the weights from the top on pass a mark. pass(bins) must
  // add the warp's elements to the bins, and mark_of() gets the total weight in the range. If that
  // does not pass the mark, the result is `otherwise`.
  //
  // Keys are spaced as logarithms are. Where the weights fall off evenly from the top of the range,
  // the first histogram does better to go down from there in even steps of about `step`.
  template <bool HasSteps = false, class Pass, class MarkOf>
  ROWJIT_DEVICE Key<T> key_at_mark(KeyRange<T> range, Key<T> otherwise, Pass pass, MarkOf mark_of,
                                   T step = 0) {
    using Steps = EvenBins<T>;
    const T top = value_of_key<T>(range.high);
    bool is_even = false;
    if constexpr (HasSteps) is_even = Steps::can_step(top, step);
    i64 mark = -1;
#pragma unroll 1
    for (;;) {
      clear_bins();
      if constexpr (HasSteps) {
        if (is_even) pass(Steps(range, top, step));
      }
      if (!is_even) pass(KeyBins<T>(range));
      const Place bin =
          choose_bin([&](i64 total) { return mark < 0 ? mark_of(total) : mark; }, is_even);
      if (bin.at < 0) return otherwise;
      mark = bin.rest;
      if constexpr (HasSteps) {
        if (is_even) range = Steps(range, top, step).range_of(int(bin.at));
      }
      if (!is_even) range = KeyBins<T>(range).range_of(int(bin.at));
      if (range.low == range.high) return range.high;
      is_even = false;
    }
  }

  // weight_of() takes a value.
  template <class Binning, class WeightOf>
  ROWJIT_DEVICE void add_row(const Binning& bins, WeightOf weight_of) const {
    row.for_each_batch(0, row.width(), [&](const auto& values, auto /*column_of*/) {
      // Equal values would queue for one bin, and a batch's padding may be whole rows of them.
      constexpr int kCount = sizeof values / sizeof(T);
      bool are_equal = values[0] == values[kCount - 1];
      if (are_equal) {
#pragma unroll
        for (const T value : values) are_equal &= value == values[0];
      }
      if (are_equal) {
        bins.add(space.bins, {values[0]}, [&](T value) { return kCount * weight_of(value); });
      } else {
        bins.add(space.bins, values, weight_of);
      }
    });
  }

  ROWJIT_DEVICE Key<T> kth_key(KeyRange<T> range, i64 k) {
    const auto pass = [&](const KeyBins<T>& bins) {
      add_row(bins, [](T /*value*/) { return i64{1}; });
    };
    return key_at_mark(range, range.low, pass, [&](i64 /*total*/) { return k - 1; });
  }

  // For the first block. Calls visit(index, entry, total) for each entry of the list, with the
  // total of term(entry, other entry, its index) over them all.
  template <class Term, class Visit>
  ROWJIT_DEVICE void for_each_total(int count, Term term, Visit visit) const {
    constexpr int kLanes = 4;
    const Item* entries = space.list.entries;
    for (int first = own_warp() * (32 / kLanes); first < count; first += kThreads / kLanes) {
      const int index = first + own_lane() / kLanes;
      const Item own = load(entries + minimum(index, count - 1));
      decltype(term(own, own, 0)) total = 0;
#pragma unroll 4
      for (int other = own_lane() % kLanes; other < count; other += kLanes)
        total += term(own, load(entries + other), other);
      total = reduce_lanes<Sum, kLanes>(total);
      if (index < count && own_lane() % kLanes == 0) visit(index, own, total);
    }
  }

  template <class Compute>
  ROWJIT_DEVICE Place by_first_warp(Compute compute) {
    Place* slot = space.choices + choices_++ % 2;
    if (own_warp() == 0) {
      const Place place = compute();
      if (own_lane() == 0) store(slot, place);
    }
    sync_block();
    return load(slot);
  }

  Space& space;
  const Row& row;
  Crew team;
  Team<kThreads, 1> block;

 private:
  // Neighbouring packs go to different sets, as a language model's best tokens are neighbours.
  ROWJIT_DEVICE void merge_maxima() {
#pragma unroll
    for (int i = 0; i < Row::kStrands; ++i) {
      const int strand = Crew::rank() * kThreads * Row::kStrands + Row::own_strand(i);
      raise_shared(space.maxima + strand % Space::kSets, strand_keys_[i]);
    }
    Crew::publish();
    if constexpr (Row::kBlocks > 1) {
      // Another block may read a maximum before or after this, and comes to the same.
      for (u32 set = thread_index(); set < Space::kSets; set += kThreads) {
        Key<T> largest = 0;
#pragma unroll
        for (int other = 0; other < Row::kBlocks; ++other)
          largest = maximum(largest, load(Crew::in_block(other, space.maxima + set)));
        raise_shared(space.maxima + set, largest);
      }
      sync_block();
    }
  }

  // Returns how many of the block's strands reach the bound. Only the first kSets are listed.
  ROWJIT_DEVICE int list_strands(Key<T> bound) {
#pragma unroll
    for (int i = 0; i < Row::kStrands; ++i) {
      if (strand_keys_[i] < bound) continue;
      const u32 slot = add_to_shared(&space.strand_count, 1) - listed_strands_;
      if (slot < Space::kSets) store(space.strands + slot, u16(Row::own_strand(i)));
    }
    sync_block();
    const u32 before = listed_strands_;
    listed_strands_ = load(&space.strand_count);
    return int(listed_strands_ - before);
  }

  template <class Visit>
  ROWJIT_DEVICE void for_each_in_strands(int strands, Visit visit) const {
    constexpr int kAtOnce = 4;
    const int bits = bit_length(Bits<Column>(maximum<Column>(row.strand_length(), 1) - 1));
    const Column items = Column(strands) << bits;
#pragma unroll 1
    for (Column first = Column(thread_index()); first < items; first += kAtOnce * kThreads) {
      Column columns[kAtOnce];
      T values[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const Column item = minimum<Column>(first + i * kThreads, items - 1);
        columns[i] = row.column_in_strand(load(space.strands + (item >> bits)),
                                          item & ((Column{1} << bits) - 1));
        if (first + i * kThreads >= items) columns[i] = row.width();
        values[i] = columns[i] < row.width() ? row.at(columns[i]) : T{0};
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (columns[i] < row.width()) visit(values[i], columns[i]);
      }
    }
  }

  ROWJIT_DEVICE void clear_bins() {
    for (u32 at = thread_index(); at < sizeof space.bins / sizeof(Pack); at += kThreads)
      store(reinterpret_cast<Pack*>(&space.bins) + at, Pack{});
    sync_block();
  }

  ROWJIT_DEVICE void add_up_coarse_bins() {
    sync_block();
    for (int coarse = own_warp(); coarse < 32; coarse += kThreads / 32) {
      const i64 total = warp_total(space.bins.of(coarse * 32 + own_lane()));
      if (own_lane() == 0) store(space.coarse_bins + coarse, total);
    }
    Crew::publish();
  }

  // In two steps, so that only 64 of each block's sums travel.
  template <class MarkOf>
  ROWJIT_DEVICE Place choose_bin(MarkOf mark_of, bool is_even) {
    add_up_coarse_bins();
    const auto of_all_blocks = [](auto of_block) {
      i64 total = 0;
#pragma unroll
      for (int other = 0; other < Row::kBlocks; ++other) total += of_block(other);
      return total;
    };
    const Place bin = by_first_warp([&] {
      const Place coarse =
          place_among_lanes(of_all_blocks([&](int other) {
                              return load(Crew::in_block(other, space.coarse_bins + own_lane()));
                            }),
                            mark_of);
      if (coarse.at < 0) return coarse;
      if (is_even && coarse.at == 31) return Place{kEvenSteps, coarse.rest};
      const Place fine = place_among_lanes(
          of_all_blocks([&](int other) {
            return Crew::in_block(other, &space.bins)->of(int(coarse.at) * 32 + own_lane());
          }),
          coarse.rest);
      return Place{coarse.at * 32 + fine.at, fine.rest};
    });
    Crew::finish_reading();
    return bin;
  }

  Key<T> strand_keys_[Row::kStrands];
  u32 listed_strands_ = 0;  // The counters go on from one list to the next.
  u32 drawn_ = 0;
  u32 choices_ = 0;
};

template <class T, class Column, class Schedule, class Kept, class ReadPiece, class Single>
ROWJIT_DEVICE auto long_row(const Tile<Schedule>& tile, Kept& kept, const ReadPiece& read_piece,
                            const Single& single) {
  return LongRow<Schedule, T, Column, Kept, ReadPiece, Single>(tile.width, tile.row(), kept,
                                                               read_piece, single);
}

template <bool IsFirst, class Space, class Row>
ROWJIT_DEVICE auto long_search(Space& space, const Row& row) {
  return LongSearch<Row, Space, IsFirst>(space, row);
}

// A result that only one block of the team need have.
template <class T>
struct Found {
  T value;
  bool is_here;
};

template <class Search, class T>
ROWJIT_DEVICE T shared_with_all(Search& search, const Found<T>& found) {
  if constexpr (Search::Crew::kWarps * 32 == Search::kThreads) {
    return found.value;
  } else {
    return search.team.template reduce<Max>(Meeting::result,
                                            found.is_here ? found.value : lowest<T>());
  }
}

}  // namespace rowjit::device

#endif
