// The built-in ops.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "rowjit/op.hpp"

namespace rowjit {

const std::vector<Op>& builtin_ops();

// A built-in op, or else a program file, whose path may be relative to `directory`.
Op op_named(std::string_view name, const std::filesystem::path& directory = {});

}  // namespace rowjit
