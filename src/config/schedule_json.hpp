// Schedules and kernels as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

nlohmann::ordered_json to_json(const Schedule& schedule);

// [first, last], where last is null for a bucket with no end.
nlohmann::ordered_json widths_json(const Bucket& bucket);

}  // namespace rowjit
