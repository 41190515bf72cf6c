// Compiles ahead of a caller whose widths are moving.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "choose/forecast.hpp"
#include "runtime/pipeline.hpp"
#include "support/job_queue.hpp"

namespace rowjit {

// For the calls of one GPU. Its jobs must end before it does.
class Ahead {
 public:
  // `fetch` runs on the queue's threads, and must not throw.
  Ahead(const Planning& planning, JobQueue& queue, std::function<void(const KernelSpec&)> fetch)
      : planning_(planning), queue_(queue), fetch_(std::move(fetch)) {}

  // For each call whose kernel is not in memory. `calls` counts those that were made before it.
  void missed(const Problem& problem, const Bucket& bucket, std::uint64_t calls);

 private:
  struct Track {
    Forecast forecast;
    std::unique_ptr<const Program> program;  // The caller's op may be gone when a job runs.
    Signature signature;
    std::set<Bucket> known;  // Those that have missed, or been fetched.
    std::deque<Bucket> wanted;
    std::size_t fetched = 0;
    std::size_t foreseen = 0;
    std::size_t jobs = 0;  // That are waiting to fetch one.
    bool needs_plan = false;
  };

  void plan(Track& track);
  void fetch_next(Track& track);

  const Planning& planning_;
  JobQueue& queue_;
  std::function<void(const KernelSpec&)> fetch_;
  std::mutex mutex_;
  std::map<std::pair<Digest, std::array<DType, kMaxOperands>>, Track> tracks_;
};

}  // namespace rowjit
