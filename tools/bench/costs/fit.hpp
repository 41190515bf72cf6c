// Fits the weights of the cost model to timings, and says how well it then chooses.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "bench/costs/timings.hpp"
#include "choose/cost_model.hpp"

namespace rowjit::costs {

// The schedules that were timed for one call.
struct Contest {
  std::string name;
  CallSize call;
  std::vector<std::shared_ptr<const KernelFacts>> kernels;
  std::vector<double> microseconds;
  bool is_held_out = false;  // A fifth of the cases are, by a hash of their lines.
};

struct Regret {
  double ratio;
  std::string call;
};

// Schedules that are not legal any more are left out.
std::vector<Contest> contests_of(const std::vector<TimedCase>& cases, const Target& target);

// The time of the schedule that the model chooses, over that of the fastest.
double regret_of(const Contest& contest, const Target& target, const Weights& weights);

// The same for each call with the schedule that its bucket gets, if that one was timed.
std::vector<Regret> regrets_in_buckets(const std::vector<TimedCase>& cases, const Target& target);

// From the weights that rowjit was built with, on the contests that are not held out. Those before
// the weight `first` keep their values.
Weights fit(const std::vector<Contest>& contests, const Target& target, int steps,
            std::string_view first = {});

// The text of src/choose/weights.def, with these values.
std::string with_values(std::string text, const Weights& weights);

}  // namespace rowjit::costs
