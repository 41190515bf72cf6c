// Draws a token from a long row. It gives the token that the formula in src/ir/sampling.cpp does,
// by the same arithmetic, but does that only for the elements and the filters that matter to a row.
#ifndef ROWJIT_LONG_SAMPLE_CUH
#define ROWJIT_LONG_SAMPLE_CUH

#include "long_search.cuh"
#include "random.cuh"

namespace rowjit::device {

template <class Real>
struct SampleSettings {
  Real temperature;
  i64 top_k;
  Real top_p;
  Real min_p;
};

// The flags say which filters the program has, so that the others cost no code.
template <class Search, bool HasTopK, bool HasTopP, bool HasMinP>
class LongSample {
  using Real = typename Search::T;
  using Column = typename Search::Column;
  using Item = typename Search::Item;

 public:
  // It makes the first pass.
  ROWJIT_DEVICE LongSample(Search& search, const SampleSettings<Real>& settings)
      : search_(search),
        settings_(settings),
        is_greedy_(settings.temperature == 0),
        ranks_(HasTopK && !is_greedy_ && settings.top_k > 0 && settings.top_k < search.row.width()),
        range_(search.range_of_largest(ranks_ ? settings.top_k : 0)),
        maximum_(value_of_key<Real>(range_.high)),
        rate_(1 / (is_greedy_ ? 1 : settings.temperature)),
        unit_(Real(0x1p62) / Real(i64{search.row.width()})) {}

  ROWJIT_DEVICE Real largest() const { return maximum_; }

  // By Kahan's method, as a thread may have very many terms.
  ROWJIT_DEVICE Real sum_of_weights() {
    Real sum = 0;
    Real lost = 0;
    const Column end = search_.row.end_of_run();
    search_.row.for_each_batch(0, end, [&](const auto& values, auto column_of) {
      Real owed = 0;
#pragma unroll
      for (int i = 0; i < int(sizeof values / sizeof(Real)); ++i)
        owed += column_of(i) < end ? weight(values[i]) : 0;
      const Real next = sum + (owed += lost);
      lost = next < infinity<Real>() ? owed - (next - sum) : 0;
      sum = next;
    });
    return search_.team.template reduce<Sum>(Meeting::sum, sum);
  }

  // It is -1 for a row that has nothing to draw from. One warp draws the random words.
  template <class High, class Low>
  ROWJIT_DEVICE Found<i64> token(High high_word, Low low_word) {
    if (!is_valid()) {
      search_.team.finish_reading();
      return {-1, Search::Crew::rank() == 0};
    }
    if (own_warp() == 0 && !is_greedy_) {
      const u32 high = u32(high_word());
      const u32 low = u32(low_word());
      if (own_lane() == 0) store(&search_.space.words, u64{high} << 32 | low);
      sync_warp();
    }
    range_.low = is_greedy_ ? range_.high : maximum(range_.low, key_of(lowest<Real>()) + 1);
    if (is_greedy_ || (ranks_ && settings_.top_k <= Search::kMostBounded)) {
      const int count = search_.list(range_, 0, search_.row.width(), 0);
      if (count <= Search::kRoom)
        return Search::Crew::rank() == 0 ? Found<i64>{from_list(count), true} : Found<i64>{};
    }
    if constexpr (HasTopK || HasTopP) apply_cutoffs();
    return from_row();
  }

 private:
  ROWJIT_DEVICE bool is_valid() const {
    const auto is_share = [](Real value) { return value >= 0 && value <= 1; };
    return maximum_ > lowest<Real>() && settings_.temperature >= 0 &&
           settings_.temperature < infinity<Real>() && is_share(settings_.top_p) &&
           is_share(settings_.min_p);
  }

  ROWJIT_DEVICE bool has_nucleus() const { return HasTopP && !is_greedy_ && settings_.top_p < 1; }

  ROWJIT_DEVICE Real weight(Real value) const {
    return exp(value == maximum_ ? 0 : (value - maximum_) * rate_);
  }

  // The weight as top_p counts it.
  ROWJIT_DEVICE i64 coarse_mass(Real value) const {
    return truncate(weight(value) * Real(0x1p32) + Real(0.5));
  }

  ROWJIT_DEVICE i64 mass(Real value) const {
    const Real own = weight(value);
    return truncate((HasMinP && own < settings_.min_p ? 0 : own) * unit_);
  }

  // A token stays unless the coarse masses of the larger ones pass this.
  ROWJIT_DEVICE i64 nucleus_mark(i64 total) const {
    return maximum<i64>(truncate(ceil(settings_.top_p * Real(total))), 1) - 1;
  }

  ROWJIT_DEVICE i64 drawn_mark(i64 total) const {
    if (is_greedy_) return 0;
    const u64 words = load(&search_.space.words);
    return to_below(total, i64(words >> 32), i64(u32(words)));
  }

  ROWJIT_DEVICE i64 block_total(i64 own) {
    const auto of_warp = search_.block.gather(Meeting::barrier, warp_total(own));
    return warp_total(own_lane() < Search::kThreads / 32 ? of_warp(own_lane()) : 0);
  }

  // The list has every token that top_k keeps.
  ROWJIT_DEVICE i64 from_list(int count) {
    // One sum has both the number of the larger tokens and their coarse mass.
    constexpr i64 kOne = i64{1} << 48;
    constexpr int kSlots = (Search::kRoom + Search::kThreads - 1) / Search::kThreads;
    const Item* entries = search_.space.list.entries;
    i64* weights = search_.space.list.weights;
    i64* totals = weights + Search::kRoom;
    const auto for_each_own = [&](auto visit) {
      for (int slot = 0, at = int(thread_index()); slot < kSlots && at < count;
           ++slot, at += Search::kThreads)
        visit(at, load(entries + at).value());
    };

    const i64 most_above = (ranks_ ? settings_.top_k : Search::kRoom) * kOne;
    i64 nucleus = kOne;
    if constexpr (HasTopK) {
      for_each_own([&](int at, Real value) {
        store(weights + at, kOne + (HasTopP ? coarse_mass(value) : 0));
      });
      sync_block();
      i64 kept = 0;
      search_.for_each_total(
          count,
          [&](const Item& own, const Item& other, int at) {
            return other.key > own.key ? load(weights + at) : 0;
          },
          [&](int at, const Item& /*own*/, i64 above) {
            store(totals + at, above);
            if (above < most_above) kept += load(weights + at) - kOne;
          });
      if (has_nucleus()) {
        nucleus = nucleus_mark(block_total(kept));
      } else {
        sync_block();
      }
    }

    i64 own_mass = 0;
    for_each_own([&](int at, Real value) {
      const i64 above = HasTopK ? load(totals + at) : 0;
      const i64 each = above < most_above && above % kOne <= nucleus ? mass(value) : 0;
      store(weights + at, each);
      own_mass += each;
    });
    const i64 mark = drawn_mark(block_total(own_mass));
    Bits<Column> found = 0;
    search_.for_each_total(
        count,
        [&](const Item& own, const Item& other, int at) {
          return other.inverted_column > own.inverted_column ? load(weights + at) : 0;
        },
        [&](int at, const Item& own, i64 before) {
          if (before <= mark && mark < before + load(weights + at)) found = own.column();
        });
    return i64(search_.block.template reduce<Max>(Meeting::barrier, found));
  }

  // Raises the range's low end to top_k's cutoff, and then to top_p's. They share their code.
  ROWJIT_DEVICE void apply_cutoffs() {
#pragma unroll 1
    for (int step = ranks_ && range_.low < range_.high ? 0 : 1; step < (has_nucleus() ? 2 : 1);
         ++step) {
      const bool counts = !HasTopP || (HasTopK && step == 0);
      KeyRange<Real> range = range_;
      // Further down, no coarse mass is above 0.
      const Real faintest = maximum_ - 24 * settings_.temperature;
      if (!counts && !is_nan(faintest)) range.low = maximum(range.low, key_of(faintest));
      const auto pass = [&](const auto& bins) {
        search_.add_row(bins, [&](Real value) {
          const i64 coarse = coarse_mass(value);
          return counts ? 1 : coarse;
        });
      };
      const auto mark_of = [&](i64 total) {
        return counts ? settings_.top_k - 1 : nucleus_mark(total);
      };
      // Even a million tokens that lie 15 temperatures down weigh less than a third of the top one.
      range_.low = search_.template key_at_mark<true>(range, range_.low, pass, mark_of,
                                                      settings_.temperature / 64);
    }
  }

  // The warps' totals show in whose run the mark lies, and that warp's block goes through it again.
  ROWJIT_DEVICE Found<i64> from_row() {
    constexpr int kWarps = Search::kThreads / 32;
    constexpr int kBlocks = Search::Crew::kWarps / kWarps;
    const Real least = value_of_key<Real>(range_.low);
    const auto mass_if_kept = [&](Real value) { return value >= least ? mass(value) : 0; };
    i64 own = 0;
    if (!HasTopK && !HasTopP && !is_greedy_) {
      search_.row.for_each_value([&](Real value) { own += mass(value); });
    } else {
      search_.row.for_each_value([&](Real value) { own += mass_if_kept(value); });
    }
    const auto of_warp = search_.team.gather(Meeting::masses, warp_total(own));
    const Place run = search_.by_first_warp([&] {
      const auto mark_of = [&](i64 total) { return drawn_mark(total); };
      const int first = Search::Crew::rank() * kWarps;
      const i64 of_own_warp = own_lane() < kWarps ? of_warp(first + own_lane()) : 0;
      if (kBlocks == 1) return place_among_lanes(of_own_warp, mark_of);
      i64 before = 0;
      i64 total = 0;
#pragma unroll
      for (int warp = own_lane(); warp < kWarps * kBlocks; warp += 32) {
        total += of_warp(warp);
        before += warp < first ? of_warp(warp) : 0;
      }
      const i64 mark = mark_of(warp_total(total)) - warp_total(before);
      return mark < 0 ? Place{-1, 0} : place_among_lanes(of_own_warp, mark);
    });
    if (run.at < 0) return {};
    return {from_run(search_.row.start_of_run(int(run.at)), run.rest, mass_if_kept), true};
  }

  template <class Mass>
  ROWJIT_DEVICE i64 from_run(Column start, i64 mark, Mass mass_of) {
    const auto& row = search_.row;
    const Column end = minimum<Column>(start + row.run(), row.width());
    const Column span = (row.run() + Search::kThreads - 1) / Search::kThreads;
    const auto mass_at = [&](Column column) {
      const Real value = row.at(minimum<Column>(column, end - 1));
      return column < end ? mass_of(value) : 0;
    };
    i64 own = 0;
#pragma unroll 4
    for (Column step = 0; step < span; ++step) own += mass_at(start + thread_index() * span + step);
    store(search_.space.of_threads + thread_index(), own);
    const auto of_warp = search_.block.gather(Meeting::barrier, warp_total(own));
    return search_
        .by_first_warp([&] {
          const int lane = own_lane();
          const Place warp =
              place_among_lanes(lane < Search::kThreads / 32 ? of_warp(lane) : 0, mark);
          Place place =
              place_among_lanes(load(search_.space.of_threads + warp.at * 32 + lane), warp.rest);
          Column first = start + Column(warp.at * 32 + place.at) * span;
          for (; first < end; first += 32) {
            place = place_among_lanes(mass_at(first + lane), place.rest);
            if (place.at >= 0) break;
          }
          return Place{first + place.at, 0};
        })
        .at;
  }

  Search& search_;
  SampleSettings<Real> settings_;
  bool is_greedy_;
  bool ranks_;  // Whether top_k can drop a token.
  KeyRange<Real> range_;
  Real maximum_;
  Real rate_;
  Real unit_;
};

}  // namespace rowjit::device

#endif
