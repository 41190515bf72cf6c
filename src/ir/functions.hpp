// The functions that programs call: the node kinds, and those made of several nodes.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace rowjit {

NodeId call_function(Graph& graph, std::string_view name, std::span<const NodeId> arguments);

}  // namespace rowjit
