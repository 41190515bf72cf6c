#include "tune/gpu_timer.hpp"

#include <algorithm>

#include "runtime/pipeline.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"

namespace rowjit {
namespace {

constexpr std::int64_t kValuesToCheck = 1 << 13;

// What cannot be launched on a probe loses there.
constexpr double kFailedSeconds = 1e3;

// A graph of about half a millisecond.
Sampling quick_sampling(const Problem& problem) {
  return {static_cast<int>(
              std::clamp<std::size_t>((std::size_t{1} << 30) / bytes_moved(problem), 4, 100)),
          3};
}

}  // namespace

// One core is left to the thread that times.
GpuTimer::GpuTimer(Device& device, std::set<std::string> fatal)
    : device_(device),
      fatal_(std::move(fatal)),
      testbed_(device),
      compiles_(std::max<std::size_t>(usable_cores() - 1, 1)) {}

void GpuTimer::expect(const TuningJob& job) {
  std::vector<Schedule> schedules = job.candidates;
  std::erase(schedules, job.baseline);
  schedules.insert(schedules.begin(), job.baseline);
  std::vector<Candidate>& batch = expected_.emplace_back();
  for (const Schedule& schedule : schedules) {
    Kernel kernel = generate(job.signature, job.bucket, schedule);
    const auto task = std::make_shared<std::packaged_task<std::string()>>(
        [request = compile_request(kernel, device_.target())] { return compile(request).image(); });
    batch.push_back({std::move(kernel), task->get_future().share()});
    compiles_.add([task] { (*task)(); });
  }
}

void GpuTimer::open(const TuningJob& job) {
  job_ = &job;
  candidates_ = std::move(expected_.front());
  expected_.pop_front();
}

std::string GpuTimer::fault(const Schedule& schedule, const Problem& probe) {
  Candidate& own = candidate(schedule);
  if (fatal_.contains(own.kernel.name)) return "it crashed on the GPU";
  const Problem problem = provided(probe);
  try {
    if (!own.loaded)
      own.loaded = std::make_unique<LoadedKernel>(own.kernel, own.cubin.get(), device_);
    const auto enqueue = [&](const Problem& part) { own.loaded->launch(part, testbed_.stream()); };
    return testbed_.verify(problem, job_->op->accuracy, enqueue, kValuesToCheck).first_failure;
  } catch (const Error& error) {
    check_gpu_survives(own, error.what());
    return error.what();
  }
}

std::vector<std::vector<double>> GpuTimer::seconds(const std::vector<Schedule>& schedules,
                                                   const Problem& probe, int samples) {
  const Problem problem = provided(probe);
  const int calls = quick_sampling(problem).calls;
  std::vector<std::optional<CapturedGraph>> graphs(schedules.size());
  std::vector<std::vector<double>> times(schedules.size());
  for (int sample = 0; sample < samples; ++sample) {
    for (std::size_t i = 0; i < schedules.size(); ++i) {
      const Candidate& own = candidate(schedules[i]);
      try {
        if (!graphs[i]) {
          graphs[i].emplace(testbed_.stream(), [&] {
            for (int call = 0; call < calls; ++call) own.loaded->launch(problem, testbed_.stream());
          });
        }
        times[i].push_back(graphs[i]->replay_seconds() / calls);
      } catch (const Error& error) {
        check_gpu_survives(own, error.what());
        times[i].push_back(kFailedSeconds);
      }
    }
  }
  return times;
}

double GpuTimer::untuned_seconds(const Problem& probe) {
  const Problem problem = provided(probe);
  const Kernel kernel = generate(problem, device_.target());
  const LoadedKernel loaded(kernel, compile(compile_request(kernel, device_.target())).image(),
                            device_);
  return testbed_.seconds_per_call(quick_sampling(problem),
                                   [&] { loaded.launch(problem, testbed_.stream()); });
}

double GpuTimer::copy_seconds(const Problem& probe) {
  return testbed_.copy_seconds(probe, quick_sampling(probe));
}

GpuTimer::Candidate& GpuTimer::candidate(const Schedule& schedule) {
  return *std::ranges::find_if(
      candidates_, [&](const Candidate& each) { return each.kernel.module.schedule == schedule; });
}

Problem GpuTimer::provided(const Problem& probe) {
  Problem problem = probe;
  testbed_.provide(problem);
  return problem;
}

// After a fault within a kernel, every call of the driver fails.
void GpuTimer::check_gpu_survives(const Candidate& suspect, const std::string& message) const {
  if (driver().cuStreamSynchronize(testbed_.stream()) != CUDA_SUCCESS)
    throw GpuLost(suspect.kernel.name, message);
}

}  // namespace rowjit
