#include "schedule/planning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schedule/candidates.hpp"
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

bool has_own_edges(const TuningRecord& record, const Target& target) {
  const Bucket& own = record.bucket;
  const Bucket usual =
      classify(record.signature, {.layout = own.layout, .width = own.first_width}, target);
  return usual.first_width != own.first_width || usual.last_width != own.last_width;
}

}  // namespace

void Planning::add_records(const TuningRecords& records) {
  TuningRecords usable;
  for (const TuningRecord& record : records) {
    // Once a call is in such a bucket there is no way back, so it is checked now.
    if (has_own_edges(record, target)) {
      if (!if_legal(record)) continue;
      add_own_bucket(record.signature, record.bucket);
    }
    usable.push_back(record);
  }
  records_.insert(records_.begin(), usable.begin(), usable.end());
}

void Planning::add_own_bucket(const Signature& signature, const Bucket& bucket) {
  const auto wider = std::ranges::find_if(own_buckets_, [&](const auto& other) {
    return other.second.last_width - other.second.first_width >
           bucket.last_width - bucket.first_width;
  });
  own_buckets_.emplace(wider, signature, bucket);
}

Bucket Planning::bucket_of(const Signature& signature, const CallForm& form) const {
  if (batch_invariant) return classify_invariant(signature, form, target);
  const Bucket usual = classify(signature, form, target);
  for (const auto& [owner, own] : own_buckets_) {
    if (form.width >= own.first_width && form.width <= own.last_width &&
        own.layout == usual.layout && own.few_rows == usual.few_rows &&
        own.is_dense == usual.is_dense && owner == signature) {
      return own;
    }
  }
  return usual;
}

std::int64_t Planning::next_own_edge(std::int64_t width) const {
  std::int64_t nearest = Bucket::kNoEnd;
  for (const auto& [owner, own] : own_buckets_) {
    for (const std::int64_t edge : {own.first_width - 1, own.last_width}) {
      if (edge >= width) nearest = std::min(nearest, edge);
    }
  }
  return nearest;
}

ScheduleChoice Planning::choose(const Signature& signature, const Bucket& bucket) const {
  if (bucket == kGeneralBucket) return {general_schedule(*signature.program, target)};
  if (bucket.ordered_as) {
    ScheduleChoice choice = choose(signature, model_of(bucket));
    choice.schedule = follow_model(choice.schedule, signature, bucket, target);
    return choice;
  }
  for (const TuningRecord& record : records_) {
    if (record.bucket != bucket || record.signature != signature) continue;
    if (const std::optional<Schedule> schedule = if_legal(record)) return {*schedule, record.place};
  }
  return {choose_schedule(signature, bucket, target)};
}

std::optional<Schedule> Planning::if_legal(const TuningRecord& record) const {
  Schedule schedule = record.schedule;
  schedule.dependent_launch = schedule.dependent_launch && target.dependent_launch;
  if (std::ranges::count(candidates(record.signature, record.bucket, target), schedule) > 0)
    return schedule;
  warn(fmt::format("{}: skipped, as its schedule is not legal here; rowjit check tells more",
                   record.place));
  return std::nullopt;
}

}  // namespace rowjit
