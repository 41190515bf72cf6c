// Sums across rows, for every strategy.
#pragma once

#include "lower/draft.hpp"

namespace rowjit {

// The launch that writes the outputs, and so adds its rows to the sums.
struct OutputLaunch {
  Size chunks;              // The blocks along one row.
  std::string chunks_code;  // The same, in the kernel.
  bool can_take_rounds = true;
  std::string_view chunk_length_code = "kChunkLength<Schedule>";
  Body after_round = {};  // Once the block has synchronised.
};

// Whether each of its blocks takes one tile after another. It then has the index block_in_rounds().
inline bool takes_rounds(const Draft& draft, const OutputLaunch& output) {
  return draft.program.has_totals() && output.can_take_rounds;
}
std::string block_in_rounds(const Schedule& schedule);

// The tile of a round, from the code that would place it if all rows were in one set.
std::string tile_in_rounds(const Draft& draft, const std::string& tile);

// Sets the launch's grid, and adds its work on a tile to its body, with the sums around that.
void add_output_work(Draft& draft, const OutputLaunch& output, TileWork work, Launch& launch);

// The same for a body that is complete, in a launch that takes no rounds.
void add_output_body(Draft& draft, const OutputLaunch& output, Body body, Launch& launch);

// The launches after the others, which total the parts that those have left.
void add_total_launches(Draft& draft);

// The launches before the others, for the sums that the rows themselves need.
void add_early_launches(Draft& draft);

}  // namespace rowjit
