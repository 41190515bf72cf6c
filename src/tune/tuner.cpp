#include "tune/tuner.hpp"

#include <algorithm>

#include "config/tuning_json.hpp"
#include "schedule/candidates.hpp"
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
  return record;
}

bool still_holds(const TuningRecord& record, const TuningJob& job, const Target& target) {
  const auto has = [](const auto& items, const auto& item) {
    return std::ranges::count(items, item) > 0;
  };
  const bool is_allowed = job.is_pinned
                              ? record.schedule == job.candidates.front()
                              : has(candidates(job.signature, job.bucket, target), record.schedule);
  return is_allowed && std::ranges::all_of(job.named_shapes(), [&](const auto& shape) {
           return has(record.shapes, shape);
         });
}

void limit_candidates(TuningJob& job, std::size_t jobs, const Workload& workload) {
  const double share =
      workload.seconds.value_or(kDefaultSeconds) * kCandidatesPerSecond / static_cast<double>(jobs);
  const auto most = static_cast<std::size_t>(std::clamp(share, kFewestCandidates, kMostCandidates));
  if (!job.has_own_count && job.candidates.size() > most) job.candidates.resize(most);
}

void conclude(const TuningJob& job, const SearchResult& result, BucketOutcome& outcome) {
  using Status = BucketOutcome::Status;
  outcome.result = result;
  outcome.status = Status::failed;
  if (!result.schedule) return;
  outcome.status = *result.schedule == job.baseline ? Status::kept : Status::improved;
  if (job.is_pinned) outcome.status = Status::pinned;
  outcome.record.schedule = *result.schedule;
  outcome.record.before =
      result.before_seconds > 0 ? result.copy_seconds / result.before_seconds : 0;
  outcome.record.after = result.copy_seconds / result.after_seconds;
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
    if (found == earlier.end()) continue;
    // What an earlier run has found, and what it was asked for, still count.
    for (const auto& [rows, width] : found->shapes) job.add_earlier_shape(rows, width);
    outcomes.back().record.shapes = job.named_shapes();
    if (const auto again = std::ranges::find(job.candidates, found->schedule);
        again != job.candidates.end())
      std::rotate(job.candidates.begin(), again, again + 1);
  }
  for (const std::size_t i : pending) limit_candidates(jobs[i], pending.size(), workload);

  const std::function<bool()> is_stopped = [&] {
    return options.is_interrupted() ||
           (workload.seconds && stopwatch.seconds() > *workload.seconds);
  };
  for (std::size_t done = 0, expected = 0; done < pending.size() && !is_stopped(); ++done) {
    if (options.progress) options.progress(done, pending.size());
    while (expected < std::min(done + 1 + kJobsAhead, pending.size()))
      timer.expect(jobs[pending[expected++]]);
    const TuningJob& job = jobs[pending[done]];
    timer.open(job);
    const std::optional<SearchResult> result = search_bucket(job, timer, is_stopped);
    if (!result) break;
    BucketOutcome& outcome = outcomes[pending[done]];
    conclude(job, *result, outcome);
    const auto is_replaced = [&](const TuningRecord& old) {
      return old.has_key_of(outcome.record);
    };
    const bool is_needless = outcome.status == Status::kept && options.keeps_only_wins &&
                             std::ranges::none_of(earlier, is_replaced);
    if (outcome.status != Status::failed && !is_needless)
      merge_tuning(options.output, {outcome.record});
    if (options.progress && done + 1 == pending.size()) options.progress(done + 1, pending.size());
  }
  return outcomes;
}

}  // namespace rowjit
