// Room in shared memory for one operand of a tile.
#ifndef ROWJIT_STAGE_CUH
#define ROWJIT_STAGE_CUH

#include "tile.cuh"

namespace rowjit::device {

// A run keeps its place within a cache line, so that a warp moves whole lines on both sides.
constexpr int kLineBytes = 128;

// src/lower/views.cpp gives the size, and whoever uses a stage asserts that it is enough.
template <int Bytes>
struct alignas(kLineBytes) Stage {
  Pack packs[Bytes / sizeof(Pack)];
};

constexpr ROWJIT_DEVICE int round_up(int value, int multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// A pack from a place in shared memory that is not aligned, or whose elements are not neighbours.
template <class T>
ROWJIT_DEVICE Pack gather_pack(u32 from, int step = sizeof(T)) {
  Pack pack = {};
#pragma unroll
  for (int i = 0; i < kElementsPerPack<T>; ++i)
    insert<T>(pack, i, load_shared<sizeof(T)>(from + i * step));
  return pack;
}

ROWJIT_DEVICE void finish_loads() {
  wait_for_pack_copies();
  sync_block();
}

}  // namespace rowjit::device

#endif
