// The yardstick of the benchmarks: the plainest kernel that reaches the memory's full speed.
#ifndef ROWJIT_COPY_CUH
#define ROWJIT_COPY_CUH

#include "intrinsics.cuh"

namespace rowjit::device {

constexpr int kCopyThreads = 256;

// NOLINTNEXTLINE(misc-definitions-in-headers): it is compiled on its own
extern "C" __global__ void __launch_bounds__(kCopyThreads)
    rowjit_copy(const Pack* from, Pack* to, i64 packs) {
  const i64 at = i64{block_index()} * kCopyThreads + thread_index();
  if (at < packs) store(to + at, load(from + at));
}

}  // namespace rowjit::device

#endif
