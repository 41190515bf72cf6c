// Batch invariance. All calls of one width share out a row's columns as the kernel for many dense
// rows of that width does, and so do the same arithmetic. They differ only in how elements move.
#pragma once

#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

Bucket classify_invariant(const Signature& signature, CallForm form, const Target& target);

// The schedule of the bucket that sets the order, with an access that this one allows.
Schedule follow_model(Schedule schedule, const Signature& signature, const Bucket& bucket,
                      const Target& target);

}  // namespace rowjit
