// Which function computes a node. Where nothing decides, it is the cheapest that keeps every result
// within its error bound. Before a cast, it is the one that gives PyTorch's bits.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.hpp"

namespace rowjit {

// By node. The program must know which of its nodes lead to a decision, and to a cast.
std::vector<std::optional<Shortcut>> find_shortcuts(const Program& program);

}  // namespace rowjit
