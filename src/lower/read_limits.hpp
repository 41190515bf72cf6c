// Finds the part of a row that a program never looks at, such as that above a causal diagonal.
#pragma once

#include <set>
#include <vector>

#include "ir/program.hpp"

namespace rowjit {

// By input: conditions `col < limit` or `col <= limit` that hold wherever its value matters. Each
// limit is the same along the row, and known before any reduction.
std::vector<std::set<NodeId>> read_limits(const Program& program);

}  // namespace rowjit
