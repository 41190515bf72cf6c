// The one list of a bucket's legal schedules.
#pragma once

#include <vector>

#include "lower/module.hpp"
#include "schedule/target.hpp"

namespace rowjit {

// Those that suit the bucket. Not all of them need fit the GPU, which takes longer to find out.
std::vector<Schedule> possible_schedules(const Signature& signature, const Bucket& bucket,
                                         const Target& target);

// The same with no flag set; see flags.hpp.
std::vector<Schedule> possible_shapes(const Signature& signature, const Bucket& bucket,
                                      const Target& target);

// Whether its kernel would work at all, and whether it also has the registers that it needs.
bool can_run(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
             const Target& target);
bool fits(const Signature& signature, const Module& module, const Target& target);

// The legal ones: those that are possible, and fit.
std::vector<Schedule> candidates(const Signature& signature, const Bucket& bucket,
                                 const Target& target);

// Whether a block's rows can be moved through shared memory in whole packs.
bool can_stage(const Schedule& schedule, const Bucket& bucket);

bool is_legal(const Schedule& schedule, const Signature& signature, const Bucket& bucket,
              const Target& target);

}  // namespace rowjit
