// The passes over a chunk and the merges of a row's chunks, of which a split and a relay are made.
#pragma once

#include "lower/draft.hpp"

namespace rowjit {

inline const TemplateCall kCountChunks{"const u32 chunks = chunks_per_row<Schedule>(width);"};

// A warp is enough for the chunks of a row that is not very long, and there may be many such rows.
int merge_threads(const Draft& draft);

// If so, the last merge writes the outputs, and no pass follows it.
bool ends_with_merge(const Draft& draft);

// The workspace has only what comes before a chunk, so a pass goes through each earlier scan again.
Body recall_phase(const Draft& draft, std::size_t phase, bool has_elements);

Body recall_phases(const Draft& draft, std::size_t count, bool has_elements);

std::string chunk_of(const Draft& draft, std::string_view block);

// The pass of a phase over one chunk. After the last phase, it is that for the outputs.
TileWork pass_over_chunk(const Draft& draft, std::size_t phase, const std::string& tile,
                         bool is_last_use = false);

TemplateCall merge_schedule(int threads);

TemplateCall exchange_of_merge(std::size_t phase);

PlaceTile tile_of_merge(const Draft& draft, std::string_view row);

Body merge_phase(std::size_t phase);

// One block merges the chunks of a row. `opening` gets what must come before its tile.
TileWork merge_of_row(const Draft& draft, std::size_t phase, int threads, std::string_view row,
                      Body& opening);

// Passes alternate in direction, so that each starts on what the last one left in the L2 cache.
std::string block_of_pass(std::size_t phase);

void add_launch(Draft& draft, Launch launch, const Size& blocks, TileWork work);

}  // namespace rowjit
