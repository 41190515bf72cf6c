#include "bench/costs/measure.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <thread>

#include "bench/costs/plan.hpp"
#include "driver/context.hpp"
#include "ops/definition.hpp"
#include "runtime/loaded_kernel.hpp"
#include "runtime/pipeline.hpp"
#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/stopwatch.hpp"
#include "tune/testbed.hpp"

namespace rowjit::costs {
namespace {

constexpr std::size_t kWorkspaceBytes = std::size_t{2048} * kMiB;
constexpr std::size_t kBufferBytes = std::size_t{1200} * kMiB;

// A kernel that hangs ends the process, which is the only way to get the GPU back.
constexpr unsigned kWatchdogSeconds = 4;

// After so many crashes a style is given up.
constexpr int kMostCrashes = 3;

Kernel kernel_of(const Case& calls, const Schedule& schedule, const Target& target) {
  const std::int64_t rows = calls.rows.back();
  return generate(problem_of(calls, rows).signature, bucket_of(calls, rows, target), schedule);
}

std::filesystem::path path_of(const Kernel& kernel, const CubinFolder& cubins) {
  return cubins / to_hex(digest_of(kernel.source()));
}

std::string cubin_of(const Kernel& kernel, const CubinFolder& cubins, const Target& target) {
  const std::filesystem::path path = path_of(kernel, cubins);
  return exists(path) ? read_file(path) : compile(compile_request(kernel, target)).image();
}

class Bench {
 public:
  explicit Bench(std::size_t buffer_bytes) : testbed_(device_, buffer_bytes) {}

  [[nodiscard]] const Target& target() const { return device_.target(); }

  Problem provided(const Case& calls, std::int64_t rows) {
    Problem problem = problem_of(calls, rows);
    testbed_.provide(problem);
    return problem;
  }

  LoadedKernel load(const Case& calls, const Schedule& schedule, const CubinFolder& cubins) {
    const Kernel kernel = kernel_of(calls, schedule, target());
    return {kernel, cubin_of(kernel, cubins, target()), device_};
  }

  Verdict verify(const Case& calls, const LoadedKernel& kernel, const Problem& problem) const {
    return testbed_.verify(
        problem, op_of(calls).definition().accuracy,
        [&](const Problem& part) { kernel.launch(part, testbed_.stream()); }, 1 << 12);
  }

  // From a graph of about 100 microseconds, or of two calls.
  double microseconds(const LoadedKernel& kernel, const Problem& problem) {
    if (workspace_.size() == 0) workspace_ = DeviceBuffer(kWorkspaceBytes);
    const auto calls = static_cast<int>(
        std::clamp<std::size_t>(std::size_t{256} * kMiB / bytes_moved(problem), 2, 24));
    const CapturedGraph graph(testbed_.stream(), [&] {
      for (int call = 0; call < calls; ++call)
        kernel.launch(problem, testbed_.stream(), {{workspace_.data(), workspace_.size()}});
    });
    double seconds = graph.replay_seconds();
    if (seconds < 2e-4) seconds = std::min(seconds, graph.replay_seconds());
    return 1e6 * seconds / calls;
  }

  void synchronize() const {
    check_cuda(driver().cuStreamSynchronize(testbed_.stream()), "finish the work on the GPU");
  }

 private:
  ContextScope context_;
  Device device_{context_.device()};
  Testbed testbed_;
  DeviceBuffer workspace_;
};

void wait_for_compilers(const Kernel& kernel, const CubinFolder& cubins) {
  const Stopwatch stopwatch;
  while (!exists(path_of(kernel, cubins)) && stopwatch.seconds() < 1)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void compile_plan(const std::vector<TimedCase>& plan, const CubinFolder& cubins, Share share,
                  const Target& target) {
  make_directories(cubins);
  std::size_t number = 0;
  for (const auto& [calls, timings] : plan) {
    for (const Timing& timing : timings) {
      if (number++ % share.count != share.index) continue;
      const Kernel kernel = kernel_of(calls, timing.schedule, target);
      if (!exists(path_of(kernel, cubins)))
        write_file(path_of(kernel, cubins), cubin_of(kernel, cubins, target));
    }
  }
}

bool check_plan(const std::vector<TimedCase>& plan, const CubinFolder& cubins, Share share) {
  Bench bench(0);
  bool are_right = true;
  for (std::size_t i = share.index; i < plan.size(); i += share.count) {
    const auto& [calls, timings] = plan[i];
    const Problem problem = bench.provided(calls, calls.rows[(calls.rows.size() - 1) * 2 / 3]);
    std::cout << to_line(calls) << '\n';
    std::set<decltype(style_of({}))> styles;
    for (const Timing& timing : timings) {
      if (!styles.insert(style_of(timing.schedule)).second) continue;
      std::cout << to_fields(timing.schedule) << std::flush;
      const Verdict verdict =
          bench.verify(calls, bench.load(calls, timing.schedule, cubins), problem);
      std::cout << (verdict.passed() ? " right" : " WRONG: " + verdict.first_failure) << '\n';
      are_right = are_right && verdict.passed();
    }
  }
  return are_right;
}

void time_plan(const std::vector<TimedCase>& plan, const CubinFolder& cubins,
               const std::filesystem::path& results) {
  std::set<std::pair<std::string, Schedule>> tried;
  std::map<decltype(style_of({})), int> crashes;
  for (const auto& [calls, timings] :
       exists(results) ? read_timings(results) : std::vector<TimedCase>()) {
    for (const Timing& timing : timings) {
      tried.emplace(to_line(calls), timing.schedule);
      if (timing.microseconds.empty()) ++crashes[style_of(timing.schedule)];
    }
  }
  Bench bench(kBufferBytes);
  std::ofstream out(results, std::ios::app);
  for (const auto& [calls, timings] : plan) {
    std::vector<Problem> problems;
    for (const Timing& timing : timings) {
      const Schedule& schedule = timing.schedule;
      if (tried.contains({to_line(calls), schedule}) || crashes[style_of(schedule)] >= kMostCrashes)
        continue;
      if (problems.empty()) {
        // The largest goes first, as only a larger one would move the buffers.
        for (std::size_t i = calls.rows.size(); i-- > 0;)
          problems.insert(problems.begin(), bench.provided(calls, calls.rows[i]));
        out << '\n' << to_line(calls);
      }
      wait_for_compilers(kernel_of(calls, schedule, bench.target()), cubins);
      try {
        const LoadedKernel kernel = bench.load(calls, schedule, cubins);
        out << '\n' << to_fields(schedule) << std::flush;
        alarm(kWatchdogSeconds);
        for (const Problem& problem : problems)
          out << fmt::format(" {:.4g}", bench.microseconds(kernel, problem));
      } catch (const Error& error) {
        log_line(fmt::format("{}: {} {}", to_line(calls), to_fields(schedule), error.what()));
        bench.synchronize();  // It throws if the GPU is lost.
      }
      alarm(0);
      if (!out.flush()) fail_environment("cannot write to {}", results.string());
    }
  }
  out << '\n';
}

}  // namespace rowjit::costs
