// Room in shared memory for one operand of a tile.
#ifndef ROWJIT_STAGE_CUH
#define ROWJIT_STAGE_CUH

#include "tile.cuh"

namespace rowjit::device {

// A run keeps its place within a cache line, so that a warp moves whole lines on both sides.
constexpr int kLineBytes = 128;

template <class Schedule, class T>
struct alignas(kLineBytes) Stage {
  static constexpr int kElements =
      Tile<Schedule>::kThreads * Tile<Schedule>::kElementsPerThread * Schedule::kRowTurns;
  static constexpr int kPacks = (kElements * sizeof(T) + kLineBytes) / sizeof(Pack);

  Pack packs[kPacks];
};

ROWJIT_DEVICE void finish_loads() {
  wait_for_pack_copies();
  sync_block();
}

}  // namespace rowjit::device

#endif
