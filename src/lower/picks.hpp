// The phases that hold a value and that pick the largest, for rows in a warp and rows in chunks.
#pragma once

#include "lower/draft.hpp"

namespace rowjit {

// A warp's lists are sorted by counting, which takes the square of their length.
inline constexpr int kMostPicksOfWarp = 128;

// It adds the shared memory that it needs.
Body pick_in_warp(Draft& draft, std::size_t phase);

// A split leaves both the values and the picks in the workspace.
void add_pick_space(Draft& draft);
Statement recall_from_pick_space(const Draft& draft, std::size_t phase);
void add_top_k_launch(Draft& draft, std::size_t phase);

}  // namespace rowjit
