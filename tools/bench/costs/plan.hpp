// Picks the schedules that are worth timing.
#pragma once

#include <tuple>

#include "bench/costs/timings.hpp"

namespace rowjit::costs {

// Schedules of one style differ only in their numbers and flags.
inline auto style_of(const Schedule& schedule) {
  return std::tuple(schedule.strategy, schedule.access, schedule.across_rows,
                    schedule.cluster_blocks > 1,
                    schedule.takes_chunks() && schedule.rows_per_block > 1);
}

// Up to `count` schedules that the case does not have yet. The cost model's favourites come first.
// The others are spread over all styles, or, once the case has times, lie near its fastest.
std::vector<Schedule> plan_case(const TimedCase& timed, std::size_t count, const Target& target);

}  // namespace rowjit::costs
