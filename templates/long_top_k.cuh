// top_k and cutoff of a long row.
#ifndef ROWJIT_LONG_TOP_K_CUH
#define ROWJIT_LONG_TOP_K_CUH

#include "long_search.cuh"
#include "picks.cuh"

namespace rowjit::device {

// Lists the k largest and perhaps some more, and returns how many. Where too many reach the k-th
// value, it lists those above that, and then those that equal it, from the first column on.
template <class Search>
ROWJIT_DEVICE int list_largest(Search& search, int k) {
  using Column = typename Search::Column;
  enum class Stage { reaching_bound, above_bound, reaching_kth, above_kth, equal };
  const Column width = search.row.width();
  auto range = search.range_of_largest(k);
  const bool has_bound = k <= Search::kMostBounded || width <= Search::kRoom;
  Stage stage = has_bound ? Stage::reaching_bound : Stage::reaching_kth;
  Column from = 0;
  Column span = width;
  int kept = 0;
#pragma unroll 1
  for (;;) {
    if (stage == Stage::reaching_kth) range.low = search.kth_key(range, k);
    const bool is_above = stage == Stage::above_bound || stage == Stage::above_kth;
    const Column end = from + minimum<Column>(span, width - from);
    const int count =
        is_above && range.low == range.high
            ? 0
            : search.list({range.low + (is_above ? 1 : 0), range.high}, from, end, kept);
    if (count >= k && count <= Search::kRoom) return count;
    if (count > Search::kRoom && stage == Stage::equal) {
      span = (end - from) / 2;
    } else if (count > Search::kRoom) {
      stage = Stage(int(stage) + 1);
    } else {
      kept = count;
      from = is_above ? 0 : end;
      span = is_above ? maximum(k - kept, 128) : minimum<Column>(span, width / 4 + 1) * 4;
      range.high = range.low;
      stage = Stage::equal;
    }
  }
}

// A bitonic sort, by the first block.
template <int Threads, class Item>
ROWJIT_DEVICE void sort_entries(Item* entries, int count) {
  const int size = 1 << bit_length(u32(count - 1));
  for (int at = count + int(thread_index()); at < size; at += Threads)
    store(entries + at, Item::last());
  sync_block();
#pragma unroll 1
  for (int run = 2; run <= size; run *= 2) {
#pragma unroll 1
    for (int apart = run / 2; apart > 0; apart /= 2) {
      // Until pairs lie further apart, each warp keeps to its own 64 entries.
      apart < 32 || run <= 64 ? sync_warp() : sync_block();
      for (int pair = int(thread_index()); pair < size / 2; pair += Threads) {
        const int first = 2 * pair - (pair & (apart - 1));
        const Item a = load(entries + first);
        const Item b = load(entries + first + apart);
        if (b.comes_before(a) != ((first & run) == 0)) continue;
        store(entries + first, b);
        store(entries + first + apart, a);
      }
    }
  }
  sync_block();
}

// Only the first block gets the picks.
template <class Search, class Column>
ROWJIT_DEVICE Found<PickList<Column>> top_k(Search& search, Column* picks, int k) {
  using Item = typename Search::Item;
  constexpr int kMostCounted = 192;
  const int count = list_largest(search, int(minimum<Column>(k, search.row.width())));
  if (Search::Crew::rank() != 0) return {{picks}, false};
  if (count <= kMostCounted) {
    search.for_each_total(
        count, [](const Item& own, const Item& other, int) { return u32{other.comes_before(own)}; },
        [&](int /*index*/, const Item& own, u32 place) {
          if (place < u32(k)) store(picks + place, own.column());
        });
  } else {
    sort_entries<Search::kThreads>(search.space.list.entries, count);
    for (int j = int(thread_index()); j < k; j += Search::kThreads)
      store(picks + j, load(search.space.list.entries + j).column());
  }
  sync_block();
  return {{picks}, true};
}

template <class Search, class Column>
ROWJIT_DEVICE void share_picks(Search& search, const Found<PickList<Column>>& found, int k) {
  constexpr int kBlocks = Search::Crew::kWarps * 32 / Search::kThreads;
  if constexpr (kBlocks > 1) {
    auto* picks = const_cast<Column*>(found.value.columns);
    for (int j = int(thread_index()); found.is_here && j < k; j += Search::kThreads) {
      for (int other = 1; other < kBlocks; ++other)
        store(search.team.in_block(other, picks + j), load(picks + j));
    }
    search.team.sync();
  }
}

// A cutoff with weights of 1. The row has no NaN.
template <class Search>
ROWJIT_DEVICE auto kth_largest(Search& search, i64 k) {
  using T = typename Search::T;
  using Item = typename Search::Item;
  const bool is_first = Search::Crew::rank() == 0;
  k = maximum<i64>(k, 1);
  const KeyRange<T> range = search.range_of_largest(k);
  if (k <= Search::kMostBounded && range.low < range.high) {
    // If too few lie above the bound, that is the result.
    const int count = search.list({range.low + 1, range.high}, 0, search.row.width(), 0);
    if (count < k) return Found<T>{value_of_key<T>(range.low), is_first};
    if (count <= Search::kRoom) {
      if (!is_first) return Found<T>{};
      Key<T> least = range.high;
      search.for_each_total(
          count, [](const Item& own, const Item& other, int) { return u32{other.key > own.key}; },
          [&](int /*index*/, const Item& own, u32 above) {
            if (above < k) least = minimum(least, own.key);
          });
      return Found<T>{value_of_key<T>(search.block.template reduce<Min>(Meeting::barrier, least)),
                      true};
    }
  }
  if (range.low < range.high) return Found<T>{value_of_key<T>(search.kth_key(range, k)), is_first};
  search.team.finish_reading();
  return Found<T>{value_of_key<T>(range.low), is_first};
}

// The row's readers give a weight with each value.
template <class Search>
ROWJIT_DEVICE auto weighted_cutoff(Search& search, i64 amount) {
  using T = typename Search::T;
  search.wait_for_opening();
  const auto pass = [&](const KeyBins<T>& bins) {
    search.row.read([&](const auto& piece, int i, T value, i64 weight) {
      if (piece.holds(i) && weight > 0)
        bins.add(search.space.bins, {value}, [&](T /*value*/) { return weight; });
    });
  };
  const KeyRange<T> all{key_of(lowest<T>()), key_of(highest<T>())};
  const auto mark_of = [&](i64 /*total*/) { return maximum<i64>(amount, 1) - 1; };
  return Found<T>{value_of_key<T>(search.key_at_mark(all, all.low, pass, mark_of)),
                  Search::Crew::rank() == 0};
}

}  // namespace rowjit::device

#endif
