// The second kernel of a sum across rows. A block holds neighbouring columns, and its threads share
// out the parts. It is small, so that it can start while the first kernel still fills the SMs.
#ifndef ROWJIT_TOTALS_CUH
#define ROWJIT_TOTALS_CUH

#include "row_sums.cuh"

namespace rowjit::device {

// Of `Count` terms from `First` on, in pairs.
template <int Count, int First = 0, class Term>
ROWJIT_DEVICE auto sum_in_pairs(Term term) {
  if constexpr (Count == 1) {
    return term(First);
  } else {
    return Sum::combine(sum_in_pairs<Count / 2, First>(term),
                        sum_in_pairs<Count / 2, First + Count / 2>(term));
  }
}

// `Columns` is a power of two, from 8 to 64.
template <int Columns>
class TotalTile {
  static constexpr int kThreads = 256;
  static constexpr int kWarps = kThreads / 32;

  // What one load brings of a part.
  template <class T, int Count>
  struct alignas(Count * sizeof(T)) Run {
    T of[Count];
  };

  template <class T>
  struct Slots {
    T of[kWarps][Columns];
  };

 public:
  ROWJIT_DEVICE TotalTile(i64 width, const SumSpace& space) : width_(width), parts_(space.parts) {}

  static ROWJIT_DEVICE i64 column(int /*i*/) {
    return i64{block_index()} * Columns + thread_index() % Columns;
  }

  static ROWJIT_DEVICE int step_to(int /*i*/) { return 0; }

  template <class T>
  ROWJIT_DEVICE T total_of_columns(const Parts<T>& parts) const {
    constexpr int kCount = sizeof(Pack) / sizeof(T);
    constexpr int kLanes = Columns / kCount;
    const i64 first = i64{block_index()} * Columns + thread_index() % kLanes * kCount;
    return total<kCount, kLanes, 8>(parts, first);
  }

  template <class T>
  ROWJIT_DEVICE T single_total(const Parts<T>& parts) const {
    return total<1, 1, 16>(parts, 0);
  }

  template <class Visit>
  ROWJIT_DEVICE void for_each(Visit visit) const {
    if (thread_index() < Columns && column(0) < width_) visit(0);
  }

  template <class T, class Stride, class Value>
  ROWJIT_DEVICE void store_for_column(T* first, Stride stride, Value value) const {
    store_bits(first + column(0) * stride, narrow<T>(value));
  }

  template <class T, class Value>
  ROWJIT_DEVICE void store_for_call(T* to, Value value) const {
    if (block_index() == 0 && thread_index() == 0) store_bits(to, narrow<T>(value));
  }

 private:
  // `Lanes` neighbouring threads take `Count` columns each of one part, and `AtOnce` parts are in
  // flight. A part has room up to a whole run; what lies past its length is added up and dropped.
  template <int Count, int Lanes, int AtOnce, class T>
  ROWJIT_DEVICE T total(const Parts<T>& parts, i64 first_column) const {
    constexpr u32 kShares = kThreads / Lanes;
    const u32 end = first_column < parts.length ? parts_ : 0;
    Run<T, Count> sums = {};
#pragma unroll 1
    for (u32 first = thread_index() / Lanes; first < end; first += AtOnce * kShares) {
      Run<T, Count> runs[AtOnce] = {};
#pragma unroll
      for (u32 i = 0; i < AtOnce; ++i) {
        const u32 part = first + i * kShares;
        const T* from = parts.values + part * parts.pitch + first_column;
        if (part < end) runs[i] = load(reinterpret_cast<const Run<T, Count>*>(from));
      }
#pragma unroll
      for (int at = 0; at < Count; ++at) {
        sums.of[at] =
            Sum::combine(sums.of[at], sum_in_pairs<AtOnce>([&](int i) { return runs[i].of[at]; }));
      }
    }
    return total_of_threads<Lanes>(sums);
  }

  template <int Lanes, class T, int Count>
  static ROWJIT_DEVICE T total_of_threads(Run<T, Count> sums) {
    static_assert(Lanes <= 32);
    auto& slots = shared_memory<Slots<T>>().of;
#pragma unroll
    for (int at = 0; at < Count; ++at) {
#pragma unroll
      for (int mask = Lanes; mask < 32; mask *= 2)
        sums.of[at] = Sum::combine(sums.of[at], shuffle_xor(sums.of[at], mask));
      if (thread_index() % 32 < Lanes)
        store(&slots[thread_index() / 32][thread_index() % 32 * Count + at], sums.of[at]);
    }
    sync_block();
    const T sum = sum_in_pairs<kWarps>(
        [&](int warp) { return load(&slots[warp][thread_index() % (Lanes * Count)]); });
    sync_block();
    return sum;
  }

  i64 width_;
  u32 parts_;
};

}  // namespace rowjit::device

#endif
