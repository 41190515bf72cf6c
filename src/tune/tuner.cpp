#include "tune/tuner.hpp"

#include <algorithm>

#include "choose/candidates.hpp"
#include "choose/planning.hpp"
#include "config/tuning_json.hpp"
#include "support/error.hpp"
#include "support/stopwatch.hpp"

namespace rowjit {
namespace {

// How many candidates a run has time for, shared out among its buckets.
constexpr double kDefaultSeconds = 150;
constexpr double kCandidatesPerSecond = 20;
constexpr double kFewestCandidates = 8;
constexpr double kMostCandidates = 64;

// So many jobs compile while one is timed.
constexpr std::size_t kJobsAhead = 2;

TuningRecord key_of(const TuningJob& job, const NamedTarget& gpu) {
  TuningRecord record;
  record.gpu = GpuKind::of(gpu);
  record.program = std::make_shared<const Program>(*job.signature.program);
  record.signature = job.signature;
  record.signature.program = record.program.get();
  record.bucket = job.bucket;
  record.shapes = job.named_shapes();
  record.request = to_string(job.request);
  return record;
}

bool still_holds(const TuningRecord& record, const TuningJob& job, const Target& target) {
  const auto was_timed = [&](const auto& shape) {
    return std::ranges::count(record.shapes, shape) > 0;
  };
  const bool breaks_pin = job.request.is_pinned && record.schedule != job.candidates.front();
  return record.request == to_string(job.request) && !breaks_pin &&
         is_legal(record.schedule, record.signature, record.bucket, target) &&
         std::ranges::all_of(job.named_shapes(), was_timed);
}

// A new record would hide this one, so its schedule competes.
void enter_schedule(const TuningRecord& record, TuningJob& job, const Target& target) {
  if (job.request.is_pinned || !is_legal(record.schedule, record.signature, record.bucket, target))
    return;
  std::erase(job.candidates, record.schedule);
  job.candidates.insert(job.candidates.begin(), record.schedule);
}

// Whether it is for a range of rows in the job's calls, or in those that differ only in their size.
bool is_range_of(const TuningRecord& record, const TuningJob& job, const GpuKind& gpu) {
  return record.bucket.names_rows() && record.gpu == gpu && record.serves(job.signature) &&
         record.bucket.without_size() == job.bucket.without_size();
}

// Those that the tuner has made for a range of rows around one of the job's named shapes.
TuningRecords local_records_of(const TuningJob& job, const TuningRecord& key,
                               TuningRecords records) {
  const auto named = job.named_shapes();
  std::erase_if(records, [&](const TuningRecord& record) {
    return !is_range_of(record, job, key.gpu) ||
           std::ranges::find_first_of(record.shapes, named) == record.shapes.end();
  });
  return records;
}

// A new record would hide those for coarser buckets too.
void enter_schedules(const TuningRecords& records, const TuningRecord& key, TuningJob& job,
                     const Target& target) {
  const std::vector<Bucket> buckets = enclosing_buckets(job.signature, job.bucket, target);
  for (const TuningRecord& record : records) {
    if (record.gpu == key.gpu && std::ranges::count(buckets, record.bucket) > 0 &&
        record.serves(job.signature))
      enter_schedule(record, job, target);
  }
}

// The built-in records for ranges of rows that a record of the job's would hide, cut to its rows.
TuningRecords hidden_ranges(const TuningJob& job, const NamedTarget& gpu) {
  const GpuKind kind = GpuKind::of(gpu);
  TuningRecords hidden;
  for (const TuningRecord& record : builtin_tuning()) {
    if (!is_range_of(record, job, kind)) continue;
    RowRange rows = record.bucket.rows;
    for (const std::int64_t width : job.widths) {
      const RowRange own = rows_in(job.signature, job.bucket, width, gpu.target);
      rows = {std::max(rows.first, own.first), std::min(rows.last, own.last)};
    }
    if (rows.first <= rows.last) hidden.emplace_back(record).bucket.rows = rows;
  }
  return hidden;
}

// Tuning must not make a call slower. So those of them that it does not time go into the file.
TuningRecords untimed_ranges(const TuningJob& job, const NamedTarget& gpu) {
  if (!to_string(job.request).empty()) return {};
  TuningRecords ranges = hidden_ranges(job, gpu);
  std::erase_if(ranges, [&](const TuningRecord& record) {
    return std::ranges::any_of(
        job.named_shapes(), [&](const auto& shape) { return record.bucket.rows.has(shape.first); });
  });
  return ranges;
}

BucketOutcome outcome_of(const LocalWin& win, const TuningJob& job, const NamedTarget& gpu) {
  BucketOutcome outcome{BucketOutcome::Status::improved, key_of(job, gpu)};
  TuningRecord& record = outcome.record;
  record.bucket = job.bucket.without_size();
  record.bucket.rows = win.rows;
  record.schedule = win.schedule;
  record.shapes = {job.named_shapes().at(win.probe)};
  record.before = win.copy_seconds / win.before_seconds;
  record.after = win.copy_seconds / win.after_seconds;
  outcome.result.before_seconds = win.before_seconds;
  outcome.result.after_seconds = win.after_seconds;
  return outcome;
}

void limit_candidates(TuningJob& job, std::size_t jobs, const Workload& workload) {
  const double share =
      workload.seconds.value_or(kDefaultSeconds) * kCandidatesPerSecond / static_cast<double>(jobs);
  const auto most = static_cast<std::size_t>(std::clamp(share, kFewestCandidates, kMostCandidates));
  if (!job.request.candidates && job.candidates.size() > most) job.candidates.resize(most);
}

// A bucket too large for the GPU's memory fails alone.
std::optional<SearchResult> search_safely(const TuningJob& job, Timer& timer,
                                          const TunerOptions& options) {
  timer.open(job);
  try {
    return search_bucket(job, timer, options.is_interrupted);
  } catch (const Error& error) {
    SearchResult result;
    result.warnings.emplace_back(error.what());
    return result;
  }
}

void warn_if_hidden(const TuningJob& job, TuningRecords file, const NamedTarget& gpu,
                    BucketOutcome& outcome) {
  std::erase_if(file, [&](const TuningRecord& record) {
    return record.gpu != GpuKind::of(gpu) || !record.serves(job.signature);
  });
  Planning planning(gpu.target);
  planning.add_records(file);
  for (std::size_t i = 0; i < job.named; ++i) {
    const Bucket taken = planning.bucket_of(job.probes[i]);
    const bool hides = taken.names_rows() ? std::ranges::count(outcome.result.local_wins,
                                                               taken.rows, &LocalWin::rows) == 0
                                          : has_own_edges(job.signature, taken, gpu.target);
    if (taken == job.bucket || !hides) continue;
    outcome.result.warnings.push_back(fmt::format(
        "the file's record for {} goes before this one; delete it to use this", to_string(taken)));
    return;
  }
}

void conclude(const TuningJob& job, const SearchResult& result, BucketOutcome& outcome) {
  using Status = BucketOutcome::Status;
  outcome.result = result;
  outcome.status = Status::failed;
  if (!result.schedule) return;
  outcome.status = *result.schedule == job.baseline ? Status::kept : Status::improved;
  if (job.request.is_pinned) outcome.status = Status::pinned;
  outcome.record.schedule = *result.schedule;
  outcome.record.before =
      result.before_seconds > 0 ? result.copy_seconds / result.before_seconds : 0;
  outcome.record.after = result.copy_seconds / result.after_seconds;
}

// Those that say only what the heuristic does, or gain too little on it.
TuningRecords needless_records(const std::vector<TuningJob>& jobs,
                               const std::vector<BucketOutcome>& outcomes, double min_gain) {
  TuningRecords records;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const TuningRecord& record = outcomes[i].record;
    const bool gains_little = min_gain > 0 && record.after < (1 + min_gain) * record.before;
    if ((record.schedule == jobs[i].baseline || gains_little) && !jobs[i].request.is_pinned &&
        !jobs[i].has_own_edges)
      records.push_back(record);
  }
  return records;
}

}  // namespace

std::string_view name_of(BucketOutcome::Status status) {
  constexpr std::array<std::string_view, 6> kNames{"improved", "pinned", "kept",
                                                   "earlier",  "failed", "left"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::vector<BucketOutcome> tune(const Workload& workload, Timer& timer,
                                const TunerOptions& options) {
  using Status = BucketOutcome::Status;
  const Stopwatch stopwatch;
  std::vector<TuningJob> jobs = tuning_jobs(workload, options.gpu.target);
  // This also shows, before any time is spent, that the file can be read and written.
  const TuningRecords earlier = merge_tuning(options.output, {});

  std::vector<BucketOutcome> outcomes;
  std::vector<std::size_t> pending;
  for (TuningJob& job : jobs) {
    outcomes.push_back({Status::left, key_of(job, options.gpu)});
    const auto found = std::ranges::find_if(earlier, [&](const TuningRecord& record) {
      return record.has_key_of(outcomes.back().record);
    });
    if (found != earlier.end() && still_holds(*found, job, options.gpu.target)) {
      outcomes.back() = {Status::earlier, *found};
      continue;
    }
    pending.push_back(outcomes.size() - 1);
    TuningRecord& key = outcomes.back().record;
    enter_schedules(builtin_tuning(), key, job, options.gpu.target);
    enter_schedules(earlier, key, job, options.gpu.target);
    for (const TuningRecord& record : hidden_ranges(job, options.gpu))
      enter_schedule(record, job, options.gpu.target);
    if (found != earlier.end()) {
      for (const auto& [rows, width] : found->shapes) job.add_earlier_shape(rows, width);
      key.shapes = job.named_shapes();
    }
    for (const TuningRecord& record : local_records_of(job, key, earlier))
      enter_schedule(record, job, options.gpu.target);
  }
  for (const std::size_t i : pending) limit_candidates(jobs[i], pending.size(), workload);

  std::vector<BucketOutcome> local_outcomes;
  for (std::size_t done = 0, expected = 0; done <= pending.size(); ++done) {
    if (options.progress && !pending.empty()) options.progress(done, pending.size());
    // The first bucket is always tuned, so that each run gets somewhere.
    const bool is_late = done > 0 && workload.seconds && stopwatch.seconds() > *workload.seconds;
    if (done == pending.size() || is_late || options.is_interrupted()) break;
    while (expected < std::min(done + 1 + kJobsAhead, pending.size()))
      timer.expect(jobs[pending[expected++]]);
    const TuningJob& job = jobs[pending[done]];
    const std::optional<SearchResult> result = search_safely(job, timer, options);
    if (!result) break;
    BucketOutcome& outcome = outcomes[pending[done]];
    conclude(job, *result, outcome);
    if (outcome.status == Status::failed) continue;
    TuningRecords found{outcome.record};
    for (const LocalWin& win : result->local_wins)
      found.push_back(local_outcomes.emplace_back(outcome_of(win, job, options.gpu)).record);
    std::ranges::copy(untimed_ranges(job, options.gpu), std::back_inserter(found));
    warn_if_hidden(job,
                   merge_tuning(options.output, found, local_records_of(job, found[0], earlier)),
                   options.gpu, outcome);
  }
  if (options.keeps_only_wins &&
      std::ranges::count(outcomes, Status::left, &BucketOutcome::status) == 0)
    merge_tuning(options.output, {}, needless_records(jobs, outcomes, options.min_gain));
  outcomes.insert(outcomes.end(), local_outcomes.begin(), local_outcomes.end());
  return outcomes;
}

}  // namespace rowjit
