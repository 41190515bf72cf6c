// Storage types, the arithmetic that programs use, and the reductions.
#ifndef ROWJIT_NUMERIC_CUH
#define ROWJIT_NUMERIC_CUH

#include "intrinsics.cuh"

namespace rowjit {

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
using f32 = float;
using f64 = double;

template <class A, class B>
constexpr bool kIsSame = false;
template <class A>
constexpr bool kIsSame<A, A> = true;

template <class T>
constexpr int kElementsPerPack = sizeof(Pack) / sizeof(T);

// The integer that carries an element's bits in a register.
template <class T>
struct BitsOf {
  using Type = u32;
};
template <>
struct BitsOf<f64> {
  using Type = u64;
};
template <class T>
using Bits = typename BitsOf<T>::Type;

// From an element's bits to the compute type, exactly.
template <class T>
ROWJIT_DEVICE auto widen(Bits<T> bits) {
  if constexpr (kIsSame<T, f16>) {
    return f16_to_float(static_cast<u16>(bits));
  } else if constexpr (kIsSame<T, bf16>) {
    return bit_cast<float>(bits << 16);
  } else {
    return bit_cast<T>(bits);
  }
}

template <class T>
ROWJIT_DEVICE u32 narrow_pair(float low, float high) {
  return kIsSame<T, f16> ? floats_to_f16(low, high) : floats_to_bf16(low, high);
}

// From the compute type to an element's bits, rounding to nearest.
template <class T, class Real>
ROWJIT_DEVICE Bits<T> narrow(Real value) {
  if constexpr (sizeof(T) == 2) {
    // The instruction for a pair is four times as fast as the one for a single value.
    return narrow_pair<T>(value, 0);
  } else {
    return bit_cast<Bits<T>>(value);
  }
}

template <class T>
ROWJIT_DEVICE Bits<T> load_bits(const T* from) {
  if constexpr (sizeof(T) == 2) {
    return load(from).bits;
  } else {
    return bit_cast<Bits<T>>(load(from));
  }
}

template <class T>
ROWJIT_DEVICE void store_bits(T* to, Bits<T> bits) {
  if constexpr (sizeof(T) == 2) {
    store(to, T{static_cast<u16>(bits)});
  } else {
    store(to, bit_cast<T>(bits));
  }
}

// Sets element `at` of a pack whose bits there are still zero.
template <class T>
ROWJIT_DEVICE void insert(Pack& pack, int at, Bits<T> bits) {
  if constexpr (sizeof(T) == 8) {
    pack.words[2 * at] = static_cast<u32>(bits);
    pack.words[2 * at + 1] = static_cast<u32>(bits >> 32);
  } else {
    pack.words[at * sizeof(T) / 4] |= bits << (at * sizeof(T) % 4 * 8);
  }
}

template <class Real>
ROWJIT_DEVICE Real infinity() {
  return bit_cast<float>(0x7f800000U);
}

template <class Real>
ROWJIT_DEVICE Real not_a_number() {
  return bit_cast<float>(0x7fffffffU);
}

// The scaling must come after the caller's subtraction of the maximum: folded into one FMA with
// it, inputs near 1e10 come out wrong.
ROWJIT_DEVICE float exp(float x) { return fast_exp2(x * 1.44269504F); }
ROWJIT_DEVICE double exp(double x) { return ::exp(x); }
ROWJIT_DEVICE float log(float x) { return ::logf(x); }
ROWJIT_DEVICE double log(double x) { return ::log(x); }
ROWJIT_DEVICE float sqrt(float x) { return ::sqrtf(x); }
ROWJIT_DEVICE double sqrt(double x) { return ::sqrt(x); }
ROWJIT_DEVICE float abs(float x) { return ::fabsf(x); }
ROWJIT_DEVICE double abs(double x) { return ::fabs(x); }
ROWJIT_DEVICE i64 abs(i64 x) { return x < 0 ? -x : x; }

template <class Real>
ROWJIT_DEVICE bool is_infinite(Real x) {
  return abs(x) == infinity<Real>();
}

template <class T>
ROWJIT_DEVICE T maximum(T a, T b) {
  return a > b || a != a ? a : b;  // NOLINT(misc-redundant-expression): true for NaN
}

template <class T>
ROWJIT_DEVICE T minimum(T a, T b) {
  return a < b || a != a ? a : b;  // NOLINT(misc-redundant-expression): true for NaN
}

template <class T>
ROWJIT_DEVICE T where(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

// For a value whose reciprocal is known to be a normal number.
ROWJIT_DEVICE float reciprocal(float x) { return fast_reciprocal(x); }
ROWJIT_DEVICE double reciprocal(double x) { return 1 / x; }

// Divides many values by one, with multiplications. A divisor whose reciprocal would overflow or
// lose bits is first scaled by a power of two.
template <class Real>
class Divisor {
 public:
  ROWJIT_DEVICE explicit Divisor(Real divisor) {
    constexpr Real kFar = static_cast<Real>(sizeof(Real) == 4 ? 0x1p64 : 0x1p512);
    if (abs(divisor) < 1 / kFar) scale_ = kFar;
    if (abs(divisor) > kFar) scale_ = 1 / kFar;
    reciprocal_ = 1 / (divisor * scale_);
  }

  friend ROWJIT_DEVICE Real operator/(Real value, const Divisor& divisor) {
    return value * divisor.scale_ * divisor.reciprocal_;
  }

 private:
  Real scale_ = 1;
  Real reciprocal_ = 0;
};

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
    return a + b;
  }
};

// Combines one value from each of `Lanes` neighbouring lanes. They all get the same result.
template <class Reduction, int Lanes, class T>
ROWJIT_DEVICE T reduce_lanes(T value) {
  if constexpr (Lanes == 32 && kIsSame<Reduction, Max> && kIsSame<T, float>) {
    return warp_maximum(value);
  } else {
#pragma unroll
    for (int mask = Lanes / 2; mask > 0; mask /= 2) {
      value = Reduction::combine(value, shuffle_xor(value, mask));
    }
    return value;
  }
}

}  // namespace rowjit

#endif
