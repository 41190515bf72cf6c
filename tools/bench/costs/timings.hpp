// Files of timings. A line that starts with `case` is followed by one for each of its schedules:
//
//   case rms_norm bf16 contiguous 4096 0 : 1 128 2048
//   block direct 128 1 1 1 8 4 1 1 0 1 0 4 usual : 1.51 1.87 8.06
//
// The first gives a Case and its numbers of rows, and the second the fields of a schedule and its
// microseconds for each. A plan is such a file without times. Files can be joined end to end.
#pragma once

#include <filesystem>

#include "bench/costs/catalog.hpp"
#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"

namespace rowjit::costs {

struct Timing {
  Schedule schedule;
  std::vector<double> microseconds = {};
};

struct TimedCase {
  Case calls;
  std::vector<Timing> timings = {};
};

std::vector<TimedCase> read_timings(const std::filesystem::path& path);

// The start of a line, up to its colon.
std::string to_fields(const Schedule& schedule);

std::string to_line(const Case& calls);

// The bucket of the case's call with so many rows.
Bucket bucket_of(const Case& calls, std::int64_t rows, const Target& target);

}  // namespace rowjit::costs
