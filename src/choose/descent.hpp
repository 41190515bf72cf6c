// Finds a cheap schedule by going from neighbour to neighbour. A caller waits for this, and it
// would take twenty times as long to judge them all.
#pragma once

#include "choose/judge.hpp"

namespace rowjit {

// One for each of the judge's volumes, or none if no schedule fits the GPU.
std::vector<Schedule> cheapest_schedules(Judge& judge, const Signature& signature,
                                         const Bucket& bucket, const Target& target);

}  // namespace rowjit
