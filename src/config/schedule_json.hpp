// Schedules and buckets as JSON.
#pragma once

#include "config/json_reader.hpp"
#include "schedule/bucket.hpp"
#include "schedule/filter.hpp"

namespace rowjit {

nlohmann::ordered_json to_json(const Schedule& schedule);
Schedule read_schedule(const JsonValue& value, const Signature& signature, const Bucket& bucket);

// An object with some of a schedule's keys. With `takes_lists`, a value may be a list of them.
ScheduleFilter read_filter(const JsonValue& value, bool takes_lists);

// The members widths, layout, dense and rows. The last width is null for a bucket with no end.
nlohmann::ordered_json to_json(const Bucket& bucket);
Bucket read_bucket(const JsonValue& value);

// The end of a message about a schedule that is not among the legal ones.
std::string suggest_schedule(const ScheduleFilter& wanted, const std::vector<Schedule>& legal);

}  // namespace rowjit
