// What the strategies whose blocks form clusters share.
#pragma once

#include "lower/draft.hpp"

namespace rowjit {

// Plans the phases for a cluster. Returns what its blocks do before any of them sends results.
Body open_cluster(Draft& draft, Residence residence, bool has_rounds = false);

// What they do before they open it for another row.
Body close_cluster(const Draft& draft);

}  // namespace rowjit
