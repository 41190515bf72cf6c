// The reductions, and how the lanes of a warp combine their results.
#ifndef ROWJIT_REDUCTIONS_CUH
#define ROWJIT_REDUCTIONS_CUH

#include "numeric.cuh"

// For the functions and the loops of which each phase has its own.
#ifdef ROWJIT_COMPACT
#define ROWJIT_DEVICE_REPEATED ROWJIT_DEVICE_CALLED
#define ROWJIT_REPEATED_LOOP _Pragma("unroll 1")
#else
#define ROWJIT_DEVICE_REPEATED ROWJIT_DEVICE
#define ROWJIT_REPEATED_LOOP
#endif

namespace rowjit::device {

template <class T>
ROWJIT_DEVICE T highest() {
  if constexpr (kIsSame<T, i64>) {
    return 0x7fffffffffffffff;
  } else {
    return infinity<T>();
  }
}

struct Max {
  template <class T>
  static ROWJIT_DEVICE T identity() {
    return -highest<T>() - (kIsSame<T, i64> ? 1 : 0);
  }
  template <class T>
  static ROWJIT_DEVICE T combine(T a, T b) {
    return maximum(a, b);
  }
};

struct Min {
  template <class T>
  static ROWJIT_DEVICE T identity() {
    return highest<T>();
  }
  template <class T>
  static ROWJIT_DEVICE T combine(T a, T b) {
    return minimum(a, b);
  }
};

struct Sum {
  template <class T>
  static ROWJIT_DEVICE T identity() {
    return 0;
  }
  template <class T>
  static ROWJIT_DEVICE T combine(T a, T b) {
    if constexpr (kIsSame<T, i64>) {
      return add(a, b);
    } else {
      return a + b;
    }
  }
};

// In a scan of these, what lies after a column comes before it.
struct SuffixSum : Sum {};

template <class Reduction>
constexpr bool kRunsBackward = kIsSame<Reduction, SuffixSum>;

template <class Reduction>
ROWJIT_DEVICE bool comes_before(int place, int own) {
  return kRunsBackward<Reduction> ? place > own : place < own;
}

// Turns a thread's terms into their suffix sums, and returns the first.
template <class T, int Count>
ROWJIT_DEVICE T sum_from_last(T (&terms)[Count]) {
#pragma unroll
  for (int i = Count - 1; i > 0; --i) terms[i - 1] = Sum::combine(terms[i - 1], terms[i]);
  return terms[0];
}

struct Product {
  template <class T>
  static ROWJIT_DEVICE T identity() {
    return 1;
  }
  template <class T>
  static ROWJIT_DEVICE T combine(T a, T b) {
    if constexpr (kIsSame<T, i64>) {
      return multiply(a, b);
    } else {
      return a * b;
    }
  }
};

// Combines one value from each of `Lanes` neighbouring lanes. They all get the same result.
template <class Reduction, int Lanes, class T>
ROWJIT_DEVICE_REPEATED T reduce_lanes(T value) {
  if constexpr (Lanes == 32 && kIsSame<Reduction, Max> && kIsSame<T, float>) {
    return warp_maximum(value);
#ifdef ROWJIT_REDUCES_WORDS
  } else if constexpr (Lanes == 32 && kIsSame<T, u32>) {
    if (kIsSame<Reduction, Sum>) return warp_sum(value);
    return kIsSame<Reduction, Max> ? warp_maximum(value) : warp_minimum(value);
#endif
  } else {
#pragma unroll
    for (int mask = Lanes / 2; mask > 0; mask /= 2) {
      value = Reduction::combine(value, shuffle_xor(value, mask));
    }
    return value;
  }
}

template <class T>
struct Scanned {
  T before;
  T total;
};

template <class Reduction, int Lanes, class T>
ROWJIT_DEVICE_REPEATED Scanned<T> scanned_lanes(T total) {
  T before = Reduction::template identity<T>();
#pragma unroll
  for (int mask = 1; mask < Lanes; mask *= 2) {
    const T other = shuffle_xor(total, mask);
    if (((thread_index() & mask) != 0) != kRunsBackward<Reduction>)
      before = Reduction::combine(other, before);
    total = Reduction::combine(total, other);
  }
  return {before, total};
}

// As reduce_lanes(), and also gives each lane the result for the lanes before it.
template <class Reduction, int Lanes, class T>
ROWJIT_DEVICE T scan_lanes(T& total) {
  const Scanned<T> scanned = scanned_lanes<Reduction, Lanes>(total);
  total = scanned.total;
  return scanned.before;
}

}  // namespace rowjit::device

#endif
