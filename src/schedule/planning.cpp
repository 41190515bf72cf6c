#include "schedule/planning.hpp"

#include <algorithm>

#include "schedule/heuristic.hpp"
#include "schedule/invariance.hpp"

namespace rowjit {
namespace {

// Chunks short enough that a short row wastes little, and that any program has the registers.
Schedule general_schedule(const Program& program, const Target& target) {
  constexpr int kElements = 8;
  const bool has_scan = std::ranges::any_of(program.nodes, &Node::is_scan);
  return {.strategy = Strategy::split,
          .access = Access::scalar,
          .threads_per_row = 128,
          .pack = has_scan ? kElements : 1,
          .trips = has_scan ? 1 : kElements,
          .dependent_launch = target.dependent_launch};
}

}  // namespace

Bucket Planning::bucket_of(const Signature& signature, const CallForm& form) const {
  return batch_invariant ? classify_invariant(signature, form, target)
                         : classify(signature, form, target);
}

Schedule Planning::schedule_of(const Signature& signature, const Bucket& bucket) const {
  if (bucket == kGeneralBucket) return general_schedule(*signature.program, target);
  if (bucket.ordered_as)
    return follow_model(schedule_of(signature, model_of(bucket)), signature, bucket, target);
  return choose_schedule(signature, bucket, target);
}

}  // namespace rowjit
