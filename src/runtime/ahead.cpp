#include "runtime/ahead.hpp"

#include <algorithm>

namespace rowjit {
namespace {

// A miss leads to at most so many buckets, and a program with its dtypes to so many in all.
constexpr std::size_t kMostWanted = 64;
constexpr std::size_t kMostFetched = 512;

// Waking a thread costs the caller several launches. Once all that a plan wanted is under way, only
// one in so many of the misses that it foresaw does that.
constexpr std::size_t kForeseenForPlan = 4;

}  // namespace

void Ahead::missed(const Problem& problem, const Bucket& bucket, std::uint64_t calls) {
  const Signature& signature = problem.signature;
  const std::lock_guard lock(mutex_);
  Track& track = tracks_[{signature.program->named_digest, signature.dtypes}];
  const bool was_foreseen = !track.known.insert(bucket).second;
  track.forecast.add(signature, form_of(problem), calls, planning_.target);
  if (!track.forecast.are_widths_moving() || track.fetched >= kMostFetched) return;
  if (was_foreseen && track.wanted.empty() && ++track.foreseen % kForeseenForPlan != 0) return;
  if (!track.program) {
    track.program = std::make_unique<Program>(*signature.program);
    track.signature = signature;
    track.signature.program = track.program.get();
  }
  if (!std::exchange(track.needs_plan, true)) queue_.add_first([this, &track] { plan(track); });
}

// What is still wanted from the last plan may lie behind the caller by now, so it is dropped.
void Ahead::plan(Track& track) {
  std::unique_lock lock(mutex_);
  track.needs_plan = false;
  const Forecast forecast = track.forecast;
  lock.unlock();
  const std::vector<Bucket> likely = forecast.likely_buckets(track.signature, planning_);
  lock.lock();
  track.wanted.clear();
  for (const Bucket& bucket : likely) {
    if (track.wanted.size() < kMostWanted && !track.known.contains(bucket))
      track.wanted.push_back(bucket);
  }
  const std::size_t more = track.wanted.size() - std::min(track.jobs, track.wanted.size());
  track.jobs += more;
  lock.unlock();
  for (std::size_t i = 0; i < more; ++i) queue_.add([this, &track] { fetch_next(track); });
}

void Ahead::fetch_next(Track& track) {
  std::unique_lock lock(mutex_);
  --track.jobs;
  if (track.wanted.empty() || track.fetched >= kMostFetched) return;
  const Bucket bucket = track.wanted.front();
  track.wanted.pop_front();
  if (!track.known.insert(bucket).second) return;
  ++track.fetched;
  lock.unlock();
  fetch_({track.signature, bucket});
}

}  // namespace rowjit
