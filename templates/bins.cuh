// How a search divides a range of values among the bins of a histogram. Bin 0 has its top.
#ifndef ROWJIT_BINS_CUH
#define ROWJIT_BINS_CUH

#include "order.cuh"

namespace rowjit::device {

constexpr int kBinBits = 10;
constexpr int kBins = 1 << kBinBits;
constexpr int kEvenSteps = kBins - 32;

// The keys from `low` to `high`.
template <class T>
struct KeyRange {
  Key<T> low;
  Key<T> high;

  ROWJIT_DEVICE bool has(Key<T> key) const { return key - low <= high - low; }
};

// In shared memory, which has no fast addition of 64 bits.
struct BinWeights {
  u32 low[kBins];
  u32 high[kBins];

  // Returns what is left for add_high().
  ROWJIT_DEVICE u32 add_low(u32 bin, i64 weight) {
    return u32((u64(weight) + add_to_shared(low + bin, u32(weight))) >> 32);
  }

  ROWJIT_DEVICE void add_high(u32 bin, u32 rest) {
    if (rest != 0) add_to_shared(high + bin, rest);
  }

  ROWJIT_DEVICE i64 of(int bin) const { return i64(u64{load(high + bin)} << 32 | load(low + bin)); }
};

// Each has the same number of keys.
template <class T>
class KeyBins {
 public:
  ROWJIT_DEVICE explicit KeyBins(KeyRange<T> range)
      : range_(range), shift_(maximum(bit_length(range.high - range.low) - kBinBits, 0)) {}

  // Most values are out of range. No weight may be negative.
  template <int Count, class WeightOf>
  ROWJIT_DEVICE void add(BinWeights& weights, const T (&values)[Count], WeightOf weight_of) const {
    const T low = value_of_key<T>(range_.low);
    const T high = value_of_key<T>(range_.high);
#pragma unroll
    for (const T value : values) {
      if (value < low || value > high) continue;
      const Key<T> key = key_of(value);
      const u32 bin = u32((range_.high - key) >> shift_) % kBins;
      weights.add_high(bin, weights.add_low(bin, range_.has(key) ? weight_of(value) : 0));
    }
  }

  ROWJIT_DEVICE KeyRange<T> range_of(int bin) const {
    const Key<T> high = range_.high - (Key<T>(bin) << shift_);
    return {high - minimum<Key<T>>(high - range_.low, (Key<T>{1} << shift_) - 1), high};
  }

 private:
  KeyRange<T> range_;
  int shift_;
};

// Each has the values that round to one multiple of a power of two, which makes its ends exact.
// All that lie further down count as the bin kEvenSteps, but each lane adds to its own part of
// that.
template <class Real>
class EvenBins {
  static constexpr int kDigits = sizeof(Real) == 4 ? 23 : 52;
  static constexpr Real kRounder = Real(i64{3} << (kDigits - 1));

 public:
  static ROWJIT_DEVICE bool can_step(Real top, Real step) {
    return step > Real(0x1p-60) && step < Real(0x1p60) && abs(top) < step * Real(0x1p19);
  }

  ROWJIT_DEVICE EvenBins(KeyRange<Real> range, Real top, Real step)
      : range_(range),
        step_(bit_cast<Real>(
            Bits<Real>(bit_cast<Bits<Real>>(step * Real(1.5)) >> kDigits << kDigits))),
        rate_(1 / step_),
        top_(top * rate_ + kRounder) {}

  // Most values are in range, so it takes several at once with no branch.
  template <int Count, class WeightOf>
  ROWJIT_DEVICE void add(BinWeights& weights, const Real (&values)[Count],
                         WeightOf weight_of) const {
    constexpr int kAtOnce = Count < 8 ? Count : 8;
    const Real low = value_of_key<Real>(range_.low);
#pragma unroll
    for (int first = 0; first < Count; first += kAtOnce) {
      u32 rests[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const Real value = values[first + i];
        const i64 weight = weight_of(value);
        rests[i] = weights.add_low(bin_of(value), value >= low ? weight : 0);
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) weights.add_high(bin_of(values[first + i]), rests[i]);
    }
  }

  ROWJIT_DEVICE KeyRange<Real> range_of(int bin) const {
    const Real middle = top_ - Real(bin);
    const Key<Real> loses_ties = bit_cast<Bits<Real>>(middle) % 2;
    const Key<Real> low = key_of((middle - kRounder - Real(0.5)) * step_) + loses_ties;
    const Key<Real> high = key_of((middle - kRounder + Real(0.5)) * step_) - loses_ties;
    return {bin == kEvenSteps ? range_.low : maximum(low, range_.low), minimum(high, range_.high)};
  }

 private:
  ROWJIT_DEVICE u32 bin_of(Real value) const {
    const Real rounded = multiply_add(value, rate_, kRounder);
    const auto steps = u32(bit_cast<Bits<Real>>(top_) - bit_cast<Bits<Real>>(rounded));
    return rounded > top_ - kEvenSteps ? steps : kEvenSteps + thread_index() % 32;
  }

  KeyRange<Real> range_;
  Real step_;
  Real rate_;
  Real top_;  // In steps, with kRounder added.
};

}  // namespace rowjit::device

#endif
