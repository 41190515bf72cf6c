// How long a launch takes that searches long rows. Each of its blocks reads its share and then
// waits for the others, so it has little in common with the launches that work on tiles.
#pragma once

#include "choose/cost_model.hpp"

namespace rowjit {

double search_microseconds(const KernelFacts& kernel, const KernelFacts::OfLaunch& launch,
                           const CallSize& call, const Target& target, const Weights& weights);

}  // namespace rowjit
