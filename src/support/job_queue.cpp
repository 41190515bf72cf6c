#include "support/job_queue.hpp"

#include <chrono>

#include "support/exit_gate.hpp"

namespace rowjit {

JobQueue::JobQueue(std::size_t most_threads) : most_threads_(most_threads) { arm_exit_gate(); }

JobQueue::~JobQueue() {
  {
    const std::lock_guard lock(mutex_);
    jobs_.clear();
  }
  workers_.clear();
}

void JobQueue::add(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  if (working_ == most_threads_) return;
  std::erase_if(workers_, [](const std::future<void>& worker) {
    return worker.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  workers_.reserve(workers_.size() + 1);
  workers_.push_back(std::async(std::launch::async, [this] { work(); }));
  ++working_;
}

void JobQueue::work() {
  std::unique_lock lock(mutex_);
  while (!jobs_.empty()) {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    run_before_exit(job);
    lock.lock();
  }
  --working_;
}

}  // namespace rowjit
