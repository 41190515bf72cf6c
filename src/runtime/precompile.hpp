// Fills the disk cache for a GPU that need not be present.
#pragma once

#include <vector>

#include "runtime/cubin_store.hpp"

namespace rowjit {

// It is an error unless the cache holds all the kernels at the end. The store's counters tell how
// many were compiled.
void precompile(const std::vector<CallPattern>& patterns, const std::vector<NamedTarget>& targets,
                CubinStore& store, const Progress& progress);

}  // namespace rowjit
