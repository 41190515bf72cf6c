#include "choose/planning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "choose/candidates.hpp"
#include "choose/heuristic.hpp"
#include "choose/invariance.hpp"

namespace rowjit {
namespace {

// Chunks short enough that a short row wastes little, and that any program has the registers.
Schedule general_schedule(const Program& program, const Target& target) {
  constexpr int kElements = 8;
  return {.strategy = Strategy::split,
          .access = Access::scalar,
          .threads_per_row = 128,
          .pack = program.has_scan ? kElements : 1,
          .trips = program.has_scan ? 1 : kElements,
          .dependent_launch = target.dependent_launch};
}

}  // namespace

bool has_own_edges(const Signature& signature, const Bucket& own, const Target& target) {
  const CallForm form{.layout = own.layout, .width = own.first_width};
  const auto has_edges_of = [&](const Bucket& other) {
    return other.first_width == own.first_width && other.last_width == own.last_width;
  };
  const Bucket coarse = classify(signature, form, target);
  const Bucket refined = refine(signature, form, coarse, target);
  // A flat bucket is no part of a coarse one, so a record for that must take its calls back.
  return !has_edges_of(refined) && (!has_edges_of(coarse) || is_flat(*signature.program, refined));
}

void Planning::add_records(const TuningRecords& records) {
  std::vector<const TuningRecord*> usable;
  std::vector<const TuningRecord*> own;
  for (const TuningRecord& record : records) {
    if (has_own_edges(record.signature, record.bucket, target)) {
      // Once a call is in such a bucket there is no way back, so it is checked now.
      if (!if_legal(record, record.signature)) continue;
      own.push_back(&record);
    } else if (own_buckets.overlaps(record.signature, record.bucket)) {
      own_buckets.add(record.signature, record.bucket);
    }
    usable.push_back(&record);
  }
  for (; !usable.empty(); usable.pop_back())
    records_[usable.back()->bucket].push_front(*usable.back());
  std::ranges::stable_sort(own, std::greater(), [](const TuningRecord* record) {
    return record->bucket.last_width - record->bucket.first_width;
  });
  for (const TuningRecord* record : own) own_buckets.add(record->signature, record->bucket);
}

Bucket Planning::bucket_of(const Signature& signature, const CallForm& form) const {
  // Every kernel gives the same bits where nothing is added up.
  if (batch_invariant && !can_be_flat(*signature.program))
    return classify_invariant(signature, form, target);
  const Bucket usual = classify(signature, form, target);
  Bucket call = usual;
  call.first_width = call.last_width = form.width;
  const std::optional<Bucket> own = own_buckets.bucket_of(signature, call);
  return own && has_own_edges(signature, *own, target) ? *own
                                                       : refine(signature, form, usual, target);
}

ScheduleChoice Planning::choose(const Signature& signature, const Bucket& bucket) const {
  if (bucket == kGeneralBucket) return {general_schedule(*signature.program, target)};
  if (bucket.ordered_as) {
    ScheduleChoice choice =
        choose(signature, {bucket.first_width, bucket.last_width, *bucket.ordered_as});
    choice.schedule = follow_model(choice.schedule, signature, bucket, target);
    return choice;
  }
  if (const auto choice = recorded(signature, bucket)) return *choice;
  if (const Bucket coarse = coarsen(signature, bucket, target);
      coarse != bucket && !has_own_edges(signature, bucket, target) &&
      !is_flat(*signature.program, bucket)) {
    if (const auto choice = recorded(signature, coarse)) return *choice;
  }
  return {choose_schedule(signature, bucket, target)};
}

std::optional<ScheduleChoice> Planning::recorded(const Signature& signature,
                                                 const Bucket& bucket) const {
  const auto found = records_.find(bucket);
  if (found == records_.end()) return std::nullopt;
  for (const TuningRecord& record : found->second) {
    if (!record.serves(signature)) continue;
    if (const auto schedule = if_legal(record, signature))
      return ScheduleChoice{*schedule, record.place};
  }
  return std::nullopt;
}

// A record stays legal for an op that has been rewritten, even if that would spill a register.
std::optional<Schedule> Planning::if_legal(const TuningRecord& record,
                                           const Signature& signature) const {
  Schedule schedule = record.schedule;
  schedule.dependent_launch = schedule.dependent_launch && target.dependent_launch;
  if (is_legal(schedule, record.signature, record.bucket, target) &&
      can_run(schedule, signature, record.bucket, target))
    return schedule;
  warn(fmt::format("{}: skipped, as its schedule is not legal here; rowjit check tells more",
                   record.place));
  return std::nullopt;
}

}  // namespace rowjit
