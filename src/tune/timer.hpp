// What the tuner needs of a GPU. Tests give it another.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "tune/jobs.hpp"

namespace rowjit {

// A kernel has left the process unable to use its GPU. Only a new process can go on.
struct GpuLost : std::runtime_error {
  GpuLost(std::string its_kernel, const std::string& message)
      : std::runtime_error(message), kernel(std::move(its_kernel)) {}

  std::string kernel;
};

class Timer {
 public:
  virtual ~Timer() = default;

  // Says that a job comes soon, so that its kernels can be compiled meanwhile.
  virtual void expect(const TuningJob& job) = 0;

  // Makes it the job that the calls below are about. It must have been expected.
  virtual void open(const TuningJob& job) = 0;

  // Why the schedule cannot be compiled or launched, or is wrong on the probe; empty if it is
  // right.
  virtual std::string fault(const Schedule& schedule, const Problem& probe) = 0;

  // By schedule, `samples` times of one call. The schedules take turns, so that drift hits all
  // alike.
  virtual std::vector<std::vector<double>> seconds(const std::vector<Schedule>& schedules,
                                                   const Problem& probe, int samples) = 0;

  // Of the kernel that the probe would get with no record, which may be of another bucket.
  virtual double untuned_seconds(const Problem& probe) = 0;

  virtual double copy_seconds(const Problem& probe) = 0;
};

}  // namespace rowjit
