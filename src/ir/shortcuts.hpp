// Cheaper ways to compute a node, which keep every result within its error bound.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/node.hpp"

namespace rowjit {

struct Shortcut {
  std::string_view function;  // Of templates/numeric.cuh.
  int cost = 0;               // About how many instructions it takes in f32.
};

// By node. One that leads to a decision has none.
std::vector<std::optional<Shortcut>> find_shortcuts(std::span<const Node> nodes,
                                                    const std::vector<bool>& is_decisive);

}  // namespace rowjit
