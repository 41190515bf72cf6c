// Spreads independent jobs over the machine's cores.
#pragma once

#include <cstddef>
#include <functional>

namespace rowjit {

// Calls job(0) to job(count - 1). After an exception no new job starts, and it is thrown again.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job);

}  // namespace rowjit
