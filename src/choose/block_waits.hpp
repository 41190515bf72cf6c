// How long a block waits, for the cost model.
#pragma once

#include "choose/block_work.hpp"

namespace rowjit {

// What the rest of a launch does to each of its blocks.
struct Surroundings {
  double misses = 0;  // The share of the bytes that the L2 cache does not have.

  // It is 0 in a single wave, where all blocks work in step, and nears 1 with many.
  double crowding = 0;
};

// The microseconds that a block would take for each tile if it never had to queue.
double wait_for_tile(const BlockWork& work, const Surroundings& around, const Weights& weights);

}  // namespace rowjit
