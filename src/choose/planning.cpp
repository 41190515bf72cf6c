#include "choose/planning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "choose/candidates.hpp"
#include "choose/code_size.hpp"
#include "choose/heuristic.hpp"
#include "choose/invariance.hpp"
#include "lower/lower.hpp"

namespace rowjit {
namespace {

// Chunks short enough that a short row wastes little, and that any program has the registers.
Schedule general_schedule(const Signature& signature, const Bucket& bucket, const Target& target) {
  const Program& program = *signature.program;
  const bool takes_one_run = program.has_scan || program.has_groups();
  const auto with = [&](int elements, bool keeps) {
    return Schedule{.strategy = Strategy::split,
                    .access = Access::scalar,
                    .threads_per_row = 128,
                    .pack = takes_one_run ? elements : 1,
                    .trips = takes_one_run ? 1 : elements,
                    .keep = keeps,
                    .dependent_launch = target.dependent_launch};
  };
  if (!is_long(program) || program.has_groups()) return with(8, false);
  const auto size = [&](const Schedule& schedule) {
    const Module module = lower(signature, bucket, schedule);
    return fits(signature, module, target) ? std::max(code_size(module), kUsualCodeSize) : INT_MAX;
  };
  return std::ranges::min(
      std::array{with(8, false), with(4, true), with(2, true), with(1, true), with(1, false)}, {},
      size);
}

bool takes_form(const Bucket& bucket, const CallForm& form) {
  return form.width >= bucket.first_width && form.width <= bucket.last_width &&
         form.layout == bucket.layout && form.is_dense == bucket.is_dense &&
         (bucket.arrangement == Arrangement::any || bucket.arrangement == form.arrangement);
}

bool may_share_calls(const TuningRecord& a, const TuningRecord& b) {
  return a.signature.dtypes == b.signature.dtypes && a.bucket.layout == b.bucket.layout &&
         a.bucket.first_width <= b.bucket.last_width && b.bucket.first_width <= a.bucket.last_width;
}

}  // namespace

bool has_own_edges(const Signature& signature, const Bucket& own, const Target& target) {
  const CallForm form{.layout = own.layout, .is_dense = own.is_dense, .width = own.first_width};
  const auto has_edges_of = [&](const Bucket& other) {
    return other.first_width == own.first_width && other.last_width == own.last_width;
  };
  const Bucket coarse = classify(signature, form, target);
  const Bucket refined = refine(signature, form, coarse, target);
  // A flat bucket is no part of a coarse one, so a record for that must take its calls back.
  return !has_edges_of(refined) && (!has_edges_of(coarse) || is_flat(*signature.program, refined));
}

std::vector<Bucket> enclosing_buckets(const Signature& signature, const Bucket& bucket,
                                      const Target& target) {
  std::vector<Bucket> buckets{bucket};
  if (bucket.names_rows() || has_own_edges(signature, bucket, target) ||
      is_flat(*signature.program, bucket))
    return buckets;
  // Only batch invariance gives a call no volume, and it follows the kernel for the most rows.
  buckets.emplace_back(bucket).volume =
      bucket.volume == Volume::any ? Volume::streaming : Volume::any;
  if (const Bucket coarse = coarsen(signature, bucket, target);
      std::ranges::count(buckets, coarse) == 0)
    buckets.push_back(coarse);
  return buckets;
}

void Planning::add_records(const TuningRecords& records) {
  std::vector<const TuningRecord*> usable;
  std::vector<const TuningRecord*> own;
  std::vector<WithRows> with_rows;
  for (const TuningRecord& record : records) {
    if (record.bucket.names_rows()) {
      if (!if_legal(record, record.signature)) continue;
      with_rows.push_back({record});
    } else if (has_own_edges(record.signature, record.bucket, target)) {
      // Once a call is in such a bucket there is no way back, so it is checked now.
      if (!if_legal(record, record.signature)) continue;
      own.push_back(&record);
    } else if (own_buckets.overlaps(record.signature, record.bucket)) {
      own_buckets.add(record.signature, record.bucket);
    }
    usable.push_back(&record);
  }
  for (WithRows& earlier : with_rows_) {
    for (const TuningRecord* record : usable) {
      if (!record->bucket.names_rows() && may_share_calls(*record, earlier.record))
        earlier.later.push_back(*record);
    }
  }
  for (++batches_; !usable.empty(); usable.pop_back())
    records_[usable.back()->bucket].push_front({*usable.back(), batches_});
  std::ranges::stable_sort(with_rows, {}, [](const WithRows& each) {
    return each.record.bucket.rows.last - each.record.bucket.rows.first;
  });
  with_rows_.insert(with_rows_.begin(), with_rows.begin(), with_rows.end());
  std::ranges::stable_sort(own, std::greater(), [](const TuningRecord* record) {
    return record->bucket.last_width - record->bucket.first_width;
  });
  for (const TuningRecord* record : own) own_buckets.add(record->signature, record->bucket);
}

Bucket Planning::bucket_of(const Signature& signature, const CallForm& form) const {
  // Every kernel gives the same bits where nothing is added up.
  const Program& program = *signature.program;
  if (batch_invariant && !(can_be_flat(program) && program.group_reductions.empty()))
    return classify_invariant(signature, form, target);
  if (const Bucket* named = bucket_with_rows(signature, form)) return *named;
  const Bucket usual = classify(signature, form, target);
  Bucket call = usual;
  call.first_width = call.last_width = form.width;
  const std::optional<Bucket> own = own_buckets.bucket_of(signature, call);
  return own && has_own_edges(signature, *own, target) ? *own
                                                       : refine(signature, form, usual, target);
}

ScheduleChoice Planning::choose(const Signature& signature, const Bucket& bucket) const {
  if (is_unbounded(*signature.program, bucket))
    return {general_schedule(signature, bucket, target)};
  if (bucket.ordered_as) {
    ScheduleChoice choice =
        choose(signature, {bucket.first_width, bucket.last_width, *bucket.ordered_as});
    choice.schedule = follow_model(choice.schedule, signature, bucket, target);
    return choice;
  }
  if (const auto choice = recorded(signature, bucket)) return *choice;
  if (is_stand_in(*signature.program, bucket)) {
    const auto cheapest = cheapest_schedule(signature, bucket, target);
    return {cheapest ? *cheapest : general_schedule(signature, bucket, target)};
  }
  return {choose_schedule(signature, bucket, target)};
}

std::int64_t Planning::next_own_edge(std::int64_t width) const {
  std::int64_t next = own_buckets.next_edge(width);
  for (const auto& [record, later] : with_rows_) {
    for (const std::int64_t edge : {record.bucket.first_width - 1, record.bucket.last_width}) {
      if (edge >= width) next = std::min(next, edge);
    }
  }
  return next;
}

std::vector<std::int64_t> Planning::row_edges_of(const Signature& signature,
                                                 const CallForm& form) const {
  std::vector<std::int64_t> edges = row_edges(signature, form, target);
  for (const auto& [record, later] : with_rows_) {
    if (takes_form(record.bucket, form))
      edges.insert(edges.end(), {record.bucket.rows.first - 1, record.bucket.rows.last});
  }
  return edges;
}

// The latest file decides, and within it the finest bucket.
std::optional<ScheduleChoice> Planning::recorded(const Signature& signature,
                                                 const Bucket& bucket) const {
  std::vector<const Added*> serving;
  for (const Bucket& enclosing : enclosing_buckets(signature, bucket, target)) {
    const auto found = records_.find(enclosing);
    if (found == records_.end()) continue;
    for (const Added& added : found->second) {
      if (added.record.serves(signature)) serving.push_back(&added);
    }
  }
  std::ranges::stable_sort(serving, std::greater(), &Added::batch);
  for (const Added* added : serving) {
    if (const auto schedule = if_legal(added->record, signature))
      return ScheduleChoice{*schedule, added->record.place};
  }
  return std::nullopt;
}

const Bucket* Planning::bucket_with_rows(const Signature& signature, const CallForm& form) const {
  const auto takes_call = [&](const TuningRecord& record) {
    return takes_form(record.bucket, form) && record.serves(signature) &&
           rows_in(signature, record.bucket, form.width, target).has(form.rows);
  };
  for (const auto& [record, later] : with_rows_) {
    if (takes_call(record) && std::ranges::none_of(later, takes_call)) return &record.bucket;
  }
  return nullptr;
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
