// Runs jobs in the background, in order. It has threads only while it has jobs.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

namespace rowjit {

class JobQueue {
 public:
  explicit JobQueue(std::size_t most_threads);

  // Drops the jobs that have not started, and waits for the others.
  ~JobQueue();
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;

  // The job must not throw.
  void add(std::function<void()> job);

 private:
  void work();

  std::size_t most_threads_;
  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  std::size_t working_ = 0;
  std::vector<std::future<void>> workers_;
};

}  // namespace rowjit
