// Softmax as simpler compilers schedule it, for the ablation. They use rowjit's own conversions and
// exponential, so that only the schedule differs.
#ifndef ROWJIT_BASELINES_CUH
#define ROWJIT_BASELINES_CUH

#include "reductions.cuh"

namespace rowjit::device {

template <class Reduction, int Threads>
ROWJIT_DEVICE float reduce_row(float value, float* slots) {
  value = reduce_lanes<Reduction, 32>(value);
  if constexpr (Threads > 32) {
    if (thread_index() % 32 == 0) slots[thread_index() / 32] = value;
    sync_block();
    value = reduce_lanes<Reduction, Threads / 32>(slots[thread_index() % (Threads / 32)]);
  }
  return value;
}

// `Threads` take a row one element at a time. With `Trips` above 0 the loops are unrolled, and the
// row stays in registers. Otherwise they have a run-time bound, and each reads the row again.
template <class T, int Threads, int RowsPerBlock, int Trips>
ROWJIT_DEVICE void baseline_softmax(const T* x, T* y, i64 rows, int width) {
  struct Slots {
    float of_max[32];
    float of_sum[32];
  };
  Slots& slots = shared_memory<Slots>();
  const i64 row = i64{block_index()} * RowsPerBlock + thread_index() / Threads;
  if (row >= rows) return;
  x += row * width;
  y += row * width;
  const int first = int(thread_index() % Threads);
  const auto at = [&](int column) { return widen<T>(load_bits(x + column)); };
  float peak = -infinity<float>();
  float total = 0;
  if constexpr (Trips == 0) {
    for (int column = first; column < width; column += Threads) peak = maximum(peak, at(column));
    peak = reduce_row<Max, Threads>(peak, slots.of_max);
    for (int column = first; column < width; column += Threads) total += exp(at(column) - peak);
    const float scale = reciprocal(reduce_row<Sum, Threads>(total, slots.of_sum));
    for (int column = first; column < width; column += Threads) {
      store_bits(y + column, narrow<T>(exp(at(column) - peak) * scale));
    }
  } else {
    float values[Trips];
#pragma unroll
    for (int i = 0; i < Trips; ++i) {
      values[i] = first + i * Threads < width ? at(first + i * Threads) : -infinity<float>();
    }
#pragma unroll
    for (const float value : values) peak = maximum(peak, value);
    peak = reduce_row<Max, Threads>(peak, slots.of_max);
#pragma unroll
    for (float& value : values) total += value = exp(value - peak);
    const float scale = reciprocal(reduce_row<Sum, Threads>(total, slots.of_sum));
#pragma unroll
    for (int i = 0; i < Trips; ++i) {
      if (first + i * Threads < width)
        store_bits(y + first + i * Threads, narrow<T>(values[i] * scale));
    }
  }
}

}  // namespace rowjit::device

#endif
