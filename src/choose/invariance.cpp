#include "choose/invariance.hpp"

#include "choose/candidates.hpp"
#include "schedule/operands.hpp"

namespace rowjit {

Bucket classify_invariant(const Signature& signature, CallForm form, const Target& target) {
  if (is_columns(form.layout)) form.layout = Layout::strided;
  Bucket bucket = classify(signature, form, target);
  bucket.few_rows = false;
  const Layout model = fills_packs(signature, form.width) ? Layout::aligned : Layout::contiguous;
  if (!bucket.is_dense || bucket.layout != model) bucket.ordered_as = model;
  return bucket;
}

Schedule follow_model(Schedule schedule, const Signature& signature, const Bucket& bucket,
                      const Target& target) {
  schedule.prefetch = schedule.prefetch && bucket.is_dense;
  if (schedule.access == Access::direct && bucket.layout == Layout::aligned) return schedule;
  schedule.access = Access::staged;
  schedule.branch_after_loads = false;
  if (schedule.loads == Loads::late) schedule.loads = Loads::usual;
  if (!bucket.is_dense) schedule.row_turns = 1;
  if (!can_stage(schedule, bucket) || !can_run(schedule, signature, bucket, target)) {
    schedule.access = Access::scalar;
    schedule.row_turns = 1;
  }
  return schedule;
}

}  // namespace rowjit
