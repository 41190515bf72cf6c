// Rows that span several warps. Each warp publishes its partial results for a phase once, and
// every warp then merges them all, in the same order.
#ifndef ROWJIT_EXCHANGE_CUH
#define ROWJIT_EXCHANGE_CUH

#include "tile.cuh"

namespace rowjit::device {

// The partial results of `Count` warps, spread over the lanes of this one.
template <class Partial, int Count>
class Partials {
 public:
  ROWJIT_DEVICE Partials(const Partial* all, int own) : all_(all), own_(own) {
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) held_[i] = load(all + i * kLanes + thread_index() % kLanes);
  }

  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce(Term term) const {
    auto result = term(held_[0]);
#pragma unroll
    for (int i = 1; i < kPerLane; ++i) result = Reduction::combine(result, term(held_[i]));
    // Repeats do not change a maximum, and over a whole warp it takes one instruction.
    constexpr bool kIsOneInstruction = kIsSame<Reduction, Max> && kIsSame<decltype(result), float>;
    return reduce_lanes<Reduction, (kIsOneInstruction ? 32 : kLanes)>(result);
  }

  // Over the warps before this one.
  template <class Reduction, class Term>
  ROWJIT_DEVICE auto reduce_before(Term term) const {
    auto result = Reduction::template identity<decltype(term(held_[0]))>();
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) {
      const int index = int(thread_index() % kLanes) * kPerLane + i;
      if (comes_before<Reduction>(index, own_))
        result = Reduction::combine(result, term(load(all_ + index)));
    }
    // Neighbours are combined first, as they would be in order; a product might overflow otherwise.
    scan_lanes<Reduction, kLanes>(result);
    return result;
  }

 private:
  static constexpr int kLanes = Count < 32 ? Count : 32;
  static constexpr int kPerLane = Count / kLanes;

  const Partial* all_;
  int own_;
  Partial held_[kPerLane];
};

template <class Schedule, class Partial>
class BlockExchange {
 public:
  static constexpr int kWarps = Schedule::kThreadsPerRow / 32;

  ROWJIT_DEVICE Partials<Partial, kWarps> gather(const Partial& own) {
    if (thread_index() % 32 == 0) store(slots_ + thread_index() / 32, own);
    sync_block();
    return Partials<Partial, kWarps>(slots_, int(thread_index() / 32));
  }

 private:
  Partial slots_[kWarps];
};

// A part of a row sums exp(x - pivot) with its own maximum as the pivot, and the sum is rescaled
// once the row's maximum is known. A part that is all -inf must add 0, not NaN.
template <class Real>
ROWJIT_DEVICE Real pivot(Real part_max) {
  return part_max == -infinity<Real>() ? 0 : part_max;
}

// Turns exp(x - pivot(part_max)) into exp(x - row_max), for infinite maxima too.
template <class Real>
ROWJIT_DEVICE Real rescale_factor(Real part_max, Real row_max, Real rate = 1) {
  return part_max == row_max && row_max > 0 ? 1 : exp((part_max - row_max) * rate);
}

// Turns a part's sum of exp(d) * d, beside its sum of exp(d), into that for d + shift.
template <class Real>
ROWJIT_DEVICE Real rescale_weighted(Real weighted, Real plain, Real shift) {
  constexpr Real kVanishing = -1000;  // Then exp() is 0, and must not meet an infinity.
  return exp(shift) * (weighted + maximum(shift, kVanishing) * plain);
}

}  // namespace rowjit::device

#endif
