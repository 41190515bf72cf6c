// Workload files: lists of ops, dtypes and shapes.
#pragma once

#include <filesystem>
#include <vector>

#include "rowjit/op.hpp"

namespace rowjit {

// One checked call for each op, dtype and shape of the file. Their inputs are bound, with no data.
std::vector<Call> read_workload(const std::filesystem::path& path);

}  // namespace rowjit
