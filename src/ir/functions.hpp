// The functions that programs call: the node kinds, and those made of several nodes.
#pragma once

#include <span>
#include <string_view>

#include "ir/sampling.hpp"

namespace rowjit {

// With a group, the function's reductions are over each run of so many columns.
NodeId call_function(Graph& graph, std::string_view name, std::span<const NodeId> arguments,
                     std::int32_t group = 0);

inline constexpr std::string_view kSample = "sample";
inline constexpr std::array<std::string_view, 4> kSampleSettings{"temperature", "top_k", "top_p",
                                                                 "min_p"};
using SampleSettings = std::array<std::optional<NodeId>, kSampleSettings.size()>;

// It draws from the next two lanes.
Sample call_sample(Graph& graph, NodeId logits, const SampleSettings& settings);

bool is_builtin_function(std::string_view name);
bool takes_group(std::string_view name);

}  // namespace rowjit
