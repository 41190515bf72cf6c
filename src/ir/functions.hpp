// The functions that programs call: the node kinds, and those made of several nodes.
#pragma once

#include <span>
#include <string_view>

#include "ir/graph.hpp"

namespace rowjit {

// With a group, the function's reductions are over each run of so many columns.
NodeId call_function(Graph& graph, std::string_view name, std::span<const NodeId> arguments,
                     std::int32_t group = 0);

bool is_builtin_function(std::string_view name);
bool takes_group(std::string_view name);

}  // namespace rowjit
