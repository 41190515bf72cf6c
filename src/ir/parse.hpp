// Reads the text of a program: what print() writes, and what users write.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string_view>

#include "ir/graph.hpp"

namespace rowjit {

inline constexpr std::size_t kLargestProgramBytes = std::size_t{1} << 20;

// `file` is what errors call the text.
Program parse_program(std::string_view text, std::string_view name, std::string_view file);

Program read_program(const std::filesystem::path& path, std::string_view name);

// Adds one of rowjit's own expressions to a graph. With a group, all its reductions are over that.
NodeId parse_formula(Graph& graph, std::string_view text,
                     const std::map<std::string_view, NodeId>& names, std::int32_t group = 0);

}  // namespace rowjit
