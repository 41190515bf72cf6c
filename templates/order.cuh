// The order in which searches take values: the largest first, with NaN above all and -0 as 0.
#ifndef ROWJIT_ORDER_CUH
#define ROWJIT_ORDER_CUH

#include "reductions.cuh"

namespace rowjit::device {

// Keys are unsigned, and order as their values do.
template <class T>
using Key = Bits<T>;

template <class T>
constexpr Key<T> kKeySign = Key<T>{1} << (8 * sizeof(T) - 1);

template <class T>
ROWJIT_DEVICE T lowest() {
  return Max::identity<T>();
}

template <class T>
ROWJIT_DEVICE Key<T> key_of(T value) {
  if constexpr (kIsSame<T, i64>) {
    return Key<T>(value) ^ kKeySign<T>;
  } else {
    const auto bits = bit_cast<Key<T>>(is_nan(value) ? not_a_number<T>() : value + 0);
    return bits ^ (-(bits >> (8 * sizeof(T) - 1)) | kKeySign<T>);
  }
}

template <class T>
ROWJIT_DEVICE T value_of_key(Key<T> key) {
  if constexpr (kIsSame<T, i64>) {
    return T(key ^ kKeySign<T>);
  } else {
    return bit_cast<T>(Key<T>(key & kKeySign<T> ? key ^ kKeySign<T> : ~key));
  }
}

template <class Real>
ROWJIT_DEVICE Real without_nan(Real value) {
  return is_nan(value) ? lowest<Real>() : value;
}

// An element of a row. Of equal ones, that in the lower column comes first.
template <class T, class Column>
struct alignas(sizeof(T) + sizeof(Column) == 8 ? 8 : 16) Entry {
  Bits<Column> inverted_column;
  Key<T> key;

  static ROWJIT_DEVICE Entry of(Key<T> key, Column column) { return {~Bits<Column>(column), key}; }
  static ROWJIT_DEVICE Entry last() { return {0, 0}; }

  ROWJIT_DEVICE Column column() const { return Column(~inverted_column); }
  ROWJIT_DEVICE T value() const { return value_of_key<T>(key); }

  ROWJIT_DEVICE bool comes_before(const Entry& other) const {
    if constexpr (sizeof(Entry) == sizeof(u64)) {
      return bit_cast<u64>(*this) > bit_cast<u64>(other);
    } else {
      return key > other.key || (key == other.key && inverted_column > other.inverted_column);
    }
  }
};

// A key that at least k of the keys of `Lanes` neighbouring lanes reach, and at most an eighth more
// unless they are equal. There must be k.
template <int Lanes, class K, int Count>
ROWJIT_DEVICE K key_reached_by(const K (&keys)[Count], int k) {
  K low = keys[0];
  K high = keys[0];
#pragma unroll
  for (const K key : keys) low = minimum(low, key), high = maximum(high, key);
  low = reduce_lanes<Min, Lanes>(low);
  high = reduce_lanes<Max, Lanes>(high);
  // Both ends move on to keys that there are, so that a wide gap costs only one step.
  while (lanes_where(low < high) != 0) {
    const K middle = high - (high - low) / 2;
    u32 reaching = 0;
    K above = high;
    K below = low;
#pragma unroll
    for (const K key : keys) {
      reaching += key >= middle ? 1 : 0;
      above = key >= middle ? minimum(above, key) : above;
      below = key < middle ? maximum(below, key) : below;
    }
    const int count = int(reduce_lanes<Sum, Lanes>(reaching));
    above = reduce_lanes<Min, Lanes>(above);
    below = reduce_lanes<Max, Lanes>(below);
    low = count >= k ? above : low;
    high = count < k ? below : (count <= k + k / 8 ? low : high);
  }
  return low;
}

}  // namespace rowjit::device

#endif
