// Checks and times the tuner's candidates on the GPU of the current context. Their cubins stay in
// memory, and never reach the disk cache.
#pragma once

#include <future>
#include <list>
#include <memory>
#include <set>

#include "runtime/loaded_kernel.hpp"
#include "support/job_queue.hpp"
#include "tune/testbed.hpp"
#include "tune/timer.hpp"

namespace rowjit {

class GpuTimer : public Timer {
 public:
  // The kernels named in `fatal` fail without being launched.
  GpuTimer(Device& device, std::set<std::string> fatal);

  void expect(const TuningJob& job) override;
  void open(const TuningJob& job) override;
  std::string fault(const Schedule& schedule, const Problem& probe) override;
  std::vector<std::vector<double>> seconds(const std::vector<Schedule>& schedules,
                                           const Problem& probe, int samples) override;
  double untuned_seconds(const Problem& probe) override;
  double copy_seconds(const Problem& probe) override;

 private:
  struct Candidate {
    Kernel kernel;
    std::shared_future<std::string> cubin;
    std::unique_ptr<LoadedKernel> loaded = {};
  };

  Candidate& candidate(const Schedule& schedule);
  Problem provided(const Problem& probe);
  void check_gpu_survives(const Candidate& suspect, const std::string& message) const;

  Device& device_;
  std::set<std::string> fatal_;
  Testbed testbed_;
  std::list<std::vector<Candidate>> expected_;
  std::vector<Candidate> candidates_;
  const TuningJob* job_ = nullptr;
  JobQueue compiles_;
};

}  // namespace rowjit
