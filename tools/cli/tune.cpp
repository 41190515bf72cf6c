// rowjit tune: times a workload's candidate schedules, and records the best.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/progress.hpp"
#include "config/schedule_json.hpp"
#include "driver/context.hpp"
#include "report/json_output.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "tune/gpu_timer.hpp"
#include "tune/tuner.hpp"

namespace rowjit::cli {
namespace {

using Outcomes = std::vector<BucketOutcome>;

volatile std::sig_atomic_t is_interrupted = 0;

// A second signal ends the process at once, which loses nothing that is finished either.
void stop_at_first_signal() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { is_interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

[[noreturn]] void start_again_without(const GpuLost& lost, std::vector<std::string> command_line) {
  log_warning(fmt::format("{} crashed ({}); going on without it", lost.kernel, lost.what()));
  command_line.insert(command_line.begin() + 2, {"--skip-kernel", lost.kernel});
  std::vector<char*> arguments;
  arguments.reserve(command_line.size() + 1);
  for (std::string& argument : command_line) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  execv("/proc/self/exe", arguments.data());
  fail_environment("cannot start again; run the command with --skip-kernel {}", lost.kernel);
}

std::size_t count_of(const Outcomes& outcomes, BucketOutcome::Status status) {
  return std::ranges::count(outcomes, status, &BucketOutcome::status);
}

std::string outcomes_text(const Outcomes& outcomes) {
  constexpr std::string_view kRow = "{:<14} {:<5} {:<68} {:>9} {:>9} {:>7} {:>7}  {}\n";
  const auto number = [](double value, std::string_view form) {
    return value > 0 ? fmt::format(fmt::runtime(form), value) : "-";
  };
  std::string text = fmt::format(kRow, "op", "dtype", "bucket", "before us", "after us", "before",
                                 "after", "result");
  for (const auto& [status, record, result] : outcomes) {
    text += fmt::format(kRow, record.program->name, name_of(record.signature.dtypes[0]),
                        to_string(record.bucket), number(result.before_seconds * 1e6, "{:.2f}"),
                        number(result.after_seconds * 1e6, "{:.2f}"),
                        number(record.before * 100, "{:.1f}%"),
                        number(record.after * 100, "{:.1f}%"), name_of(status));
  }
  return text + "\nThe percentages are shares of copy speed.\n";
}

std::string outcomes_json(const Outcomes& outcomes, const std::string& gpu) {
  report::Json buckets = report::Json::array();
  for (const auto& [status, record, result] : outcomes) {
    report::Json& entry = buckets.emplace_back(
        report::Json{{"op", record.program->name}, {"dtype", name_of(record.signature.dtypes[0])}});
    entry.update(to_json(record.bucket));
    entry.update(report::Json{{"result", name_of(status)}, {"faults", result.faults}});
    if (status == BucketOutcome::Status::failed || status == BucketOutcome::Status::left) continue;
    entry.update(report::Json{{"schedule", to_json(record.schedule)},
                              {"before", record.before},
                              {"after", record.after}});
  }
  return report::json_text({{"gpu", gpu}, {"buckets", buckets}});
}

void report_outcomes(const Outcomes& outcomes, const TuneOptions& options, double seconds) {
  using Status = BucketOutcome::Status;
  for (const BucketOutcome& outcome : outcomes) {
    for (const std::string& warning : outcome.result.warnings)
      log_warning(fmt::format("{}, {}: {}", outcome.record.program->name,
                              to_string(outcome.record.bucket), warning));
    const std::vector<std::string>& faults = outcome.result.faults;
    if (faults.empty()) continue;
    log_warning(fmt::format("{}, {}: {} candidates failed, the first being {}",
                            outcome.record.program->name, to_string(outcome.record.bucket),
                            faults.size(), faults.front()));
  }
  log_line(fmt::format("{} of {} buckets improved, in {:.1f} s; the records are in {}",
                       count_of(outcomes, Status::improved), outcomes.size(), seconds,
                       printable(options.output)));
  const std::string rest =
      fmt::format("with {} buckets left; run it again to go on", count_of(outcomes, Status::left));
  if (count_of(outcomes, Status::left) > 0) {
    if (is_interrupted != 0) fail_environment("interrupted {}", rest);
    log_line("the time budget ran out " + rest);
  }
  if (const std::size_t failed = count_of(outcomes, Status::failed); failed > 0)
    fail_environment("{} buckets could not be tuned; the warnings tell why", failed);
}

}  // namespace

void tune_command(const TuneOptions& options) {
  const double min_gain = options.min_gain.value_or(0);
  if (!(min_gain >= 0 && min_gain <= 100))
    fail_input("--min-gain takes a percentage from 0 to 100, but got {}", min_gain);
  const Workload workload = read_tunable_workload(options.workload);
  const Stopwatch stopwatch;
  const ContextScope context;
  Device device(context.device());
  log_line("tuning on " + device.named_target().name);
  stop_at_first_signal();
  Outcomes outcomes;
  {
    GpuTimer timer(device, {options.fatal_kernels.begin(), options.fatal_kernels.end()});
    ProgressLine line("buckets");
    try {
      outcomes =
          tune(workload, timer,
               {.output = options.output,
                .gpu = device.named_target(),
                .keeps_only_wins = options.only_wins || options.min_gain.has_value(),
                .min_gain = min_gain / 100,
                .is_interrupted = [] { return is_interrupted != 0; },
                .progress = [&](std::size_t done, std::size_t total) { line.show(done, total); }});
    } catch (const GpuLost& lost) {
      if (is_interrupted != 0) throw;
      start_again_without(lost, options.command_line);
    }
  }
  std::ranges::stable_sort(outcomes, {}, [](const BucketOutcome& outcome) {
    const TuningRecord& record = outcome.record;
    return std::tuple(record.program->name, record.signature.dtypes, record.bucket.first_width);
  });
  print_result(options.json ? outcomes_json(outcomes, device.named_target().name)
                            : outcomes_text(outcomes));
  report_outcomes(outcomes, options, stopwatch.seconds());
}

}  // namespace rowjit::cli
