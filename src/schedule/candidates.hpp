// The one list of a bucket's legal schedules.
#pragma once

#include <vector>

#include "ir/problem.hpp"
#include "schedule/bucket.hpp"
#include "schedule/plan.hpp"
#include "schedule/target.hpp"

namespace rowjit {

std::vector<Schedule> candidates(const Signature& signature, const Bucket& bucket,
                                 const Target& target);

// Whether a block's rows can be moved through shared memory in whole packs.
bool can_stage(Strategy strategy, const Bucket& bucket);

// Whether its kernel would work at all. A legal schedule also has the registers that it needs.
bool can_run(const Plan& plan, const Target& target);

bool is_legal(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
              const Target& target);

}  // namespace rowjit
