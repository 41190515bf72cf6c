// What the blocks of one launch have to do for a call, for the cost model.
#pragma once

#include "choose/cost_model.hpp"

namespace rowjit {

// How many blocks of the launch an SM holds at once. It need not be whole, as the registers are
// only estimated.
double resident_blocks(const KernelFacts& kernel, const KernelFacts::OfLaunch& of_launch,
                       const Target& target);

struct BlockWork {
  BlockWork(const KernelFacts& facts, const KernelFacts::OfLaunch& launch, const CallSize& size,
            double block_count, const Target& target, const Weights& weights);

  const KernelFacts& kernel;
  const Tally& tally;
  CallSize call;
  double blocks;
  double resident;
  bool is_persistent;
  bool has_ragged_box = false;  // The contiguous rows of its box start anywhere.
  double tiles_along_row = 1;
  double tiles_per_block = 1;
  double shuffle_steps = 0;
  double direct_loads = 0;  // Of a thread, in one sweep.

  // The doublings of those, if no branch follows. With each the assembler is likelier to put one
  // off.
  double put_off_loads = 0;

  double column_misses =
      0;  // The share of the inputs with a value a column that miss the L1 cache.

  // Of each thread, for all sweeps of a tile.
  double instructions = 0;
  double opening_instructions = 0;  // Those of them that place the tile and open its operands.
  double staged_reads = 0;
  double accesses = 0;  // To the L1 cache and to shared memory, in turns that its warp takes.

  double closing_instructions = 0;  // After its last tile.

  // The bytes that are moved for each that is wanted.
  double cache_waste = 1;
  double memory_waste = 1;
};

}  // namespace rowjit
