// Reverse-mode differentiation.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace rowjit {

struct Upstream {
  NodeId result = 0;    // Among the forward nodes.
  NodeId gradient = 0;  // In the graph.
};

// How an input lies in a call. Its gradient is summed over all that it leaves out.
struct Broadcast {
  Extent extent = Extent::element;
  std::optional<Kind> sum = {};  // If it also lacks some of the axes that this extent has.

  bool operator==(const Broadcast&) const = default;
};

struct Wanted {
  NodeId input = 0;  // Among the forward nodes.
  Broadcast broadcast = {};
};

// Adds the wanted gradients to the graph. `value_of` gives a forward node's value there.
std::vector<NodeId> differentiate(std::span<const Node> forward, Graph& graph,
                                  const std::function<NodeId(NodeId)>& value_of,
                                  const std::vector<Upstream>& upstream,
                                  const std::vector<Wanted>& wanted);

}  // namespace rowjit
