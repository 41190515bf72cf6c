// Workload files: lists of ops, dtypes and shapes.
#pragma once

#include <filesystem>
#include <vector>

#include "ops/symbolic.hpp"

namespace rowjit {

// One checked pattern for each op, dtype and shape of the file.
std::vector<CallPattern> read_workload(const std::filesystem::path& path);

}  // namespace rowjit
