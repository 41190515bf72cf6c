// Spreads independent jobs over the machine's cores.
#pragma once

#include <cstddef>
#include <functional>

namespace rowjit {

// Those that this process may run on.
std::size_t usable_cores();

// Calls job(0) to job(count - 1). After an exception no new job starts, and it is thrown again.
// `progress` is told, one call at a time, how many of `count` are done.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job,
                  const std::function<void(std::size_t, std::size_t)>& progress = {});

}  // namespace rowjit
