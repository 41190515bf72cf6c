// Compiles, checks and times the schedules of a plan.
#pragma once

#include "bench/costs/timings.hpp"

namespace rowjit::costs {

// A folder of cubins. Processes compile faster side by side than threads do, so several fill it
// while another reads from it.
using CubinFolder = std::filesystem::path;

// The share of a plan that one of several processes takes.
struct Share {
  std::size_t index = 0;
  std::size_t count = 1;
};

void compile_plan(const std::vector<TimedCase>& plan, const CubinFolder& cubins, Share share,
                  const Target& target);

// Compares one schedule of each style with the interpreter, and prints the verdicts. Returns
// whether all were right.
bool check_plan(const std::vector<TimedCase>& plan, const CubinFolder& cubins, Share share);

// Adds to the file the timings that it lacks. It leaves out what crashed an earlier run.
void time_plan(const std::vector<TimedCase>& plan, const CubinFolder& cubins,
               const std::filesystem::path& results);

}  // namespace rowjit::costs
