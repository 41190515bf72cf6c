// Reads the text of a program: what print() writes, and what users write.
#pragma once

#include <cstddef>
#include <string_view>

#include "ir/program.hpp"

namespace rowjit {

inline constexpr std::size_t kLargestProgramBytes = std::size_t{1} << 20;

// `file` is what errors call the text.
Program parse_program(std::string_view text, std::string_view name, std::string_view file);

}  // namespace rowjit
