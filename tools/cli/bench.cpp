// rowjit bench: the times of a call or a workload, beside those of a copy kernel.
#include "tune/bench.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "compile/nvrtc.hpp"
#include "config/schedule_json.hpp"
#include "driver/context.hpp"
#include "ops/check.hpp"
#include "ops/shape_rules.hpp"
#include "report/json_output.hpp"
#include "rowjit/pattern.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/shape.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
namespace {

constexpr double kMicro = 1e6;

// The call's dtype and shape.
Tensor described(const BenchResult& result) {
  const DType dtype = dtype_of_call(*result.call);
  return {nullptr, dtype, CallShape(*result.call, dtype).whole};
}

// A file is a workload unless its name or an option says that it is a program.
std::vector<CallPattern> patterns_of(const CallOptions& call) {
  const bool has_options = call.backward || call.shape || call.dtype || call.axis || call.layout ||
                           !call.settings.empty() || !call.operands.empty();
  if (has_options && lower_case(call.op).ends_with(".json"))
    fail_input("a workload has its own shapes, dtypes and settings; give an op with those options");
  std::error_code ignored;
  const bool is_bare_name = call.op.find_first_of("./") == std::string::npos;
  const bool is_op = has_options || call.op.ends_with(".rj") ||
                     (is_bare_name && !std::filesystem::exists(call.op, ignored));
  return is_op ? std::vector{make_pattern(call)} : read_workload(call.op);
}

// A symbolic shape is timed with all its sizes at their first, and at their last.
std::vector<Call> calls_of(const std::vector<CallPattern>& patterns) {
  std::vector<Call> calls;
  for (const CallPattern& pattern : patterns) {
    Dims largest;
    for (const Dimension& size : pattern.shape) {
      if (size.last == Dimension::kNoEnd)
        fail_input("to be timed, the size {0} needs a range, such as {0}=1..64", size.name);
      largest.push_back(size.last);
    }
    if (largest != smallest(pattern.shape)) calls.push_back(pattern.at(smallest(pattern.shape)));
    calls.push_back(pattern.at(largest));
  }
  return calls;
}

std::string table_heading() {
  return fmt::format("{:<24} {:<5} {:<22} {:<8} {:>9} {:>9} {:>9} {:>8} {:>7}  {}\n", "op", "dtype",
                     "shape", "strategy", "us", "plain us", "copy us", "GB/s", "share", "check");
}

std::string table_row(const BenchResult& result) {
  const Tensor input = described(result);
  return fmt::format(
      "{:<24} {:<5} {:<22} {:<8} {:>9.2f} {:>9.2f} {:>9.2f} {:>8.0f} {:>6.1f}%  {}\n",
      result.call->op().name(), name_of(input.dtype), to_string(input.shape),
      name_of(result.schedule.strategy), result.seconds * kMicro, result.plain_seconds * kMicro,
      result.copy_seconds * kMicro, static_cast<double>(result.bytes) / result.seconds / 1e9,
      100 * result.share_of_copy_speed(), result.verdict.passed() ? "ok" : "WRONG");
}

std::string summary(const std::vector<BenchResult>& results) {
  std::map<std::string, std::vector<double>> shares;
  for (const BenchResult& result : results) {
    shares[fmt::format("{} {}", result.call->op().name(), name_of(described(result).dtype))]
        .push_back(100 * result.share_of_copy_speed());
  }
  std::string text;
  for (const auto& [group, values] : shares) {
    if (values.size() < 2) continue;
    double sum_of_logs = 0;
    for (const double value : values) sum_of_logs += std::log(value);
    text +=
        fmt::format("{}, {} shapes: geometric mean {:.1f}%, worst {:.1f}% of copy speed\n", group,
                    values.size(), std::exp(sum_of_logs / static_cast<double>(values.size())),
                    std::ranges::min(values));
  }
  return text.empty() ? "" : "\n" + text;
}

// As a workload has it.
report::Json axis_json(const Call& call) {
  if (call.axes().empty()) return call.axis();
  return std::vector(call.axes().begin(), call.axes().end());
}

std::string as_json(const std::string& gpu, const std::vector<BenchResult>& results) {
  report::Json document{
      {"gpu", gpu}, {"nvrtc", compiler_version()}, {"results", report::Json::array()}};
  for (const BenchResult& result : results) {
    const Tensor input = described(result);
    document["results"].push_back({{"op", result.call->op().name()},
                                   {"dtype", name_of(input.dtype)},
                                   {"shape", std::vector(input.shape.begin(), input.shape.end())},
                                   {"axis", axis_json(*result.call)},
                                   {"kernel", result.kernel},
                                   {"schedule", to_json(result.schedule)},
                                   {"bytes", result.bytes},
                                   {"us", result.seconds * kMicro},
                                   {"plain_us", result.plain_seconds * kMicro},
                                   {"copy_us", result.copy_seconds * kMicro},
                                   {"share", result.share_of_copy_speed()},
                                   {"correct", result.verdict.passed()},
                                   {"worst_error", result.verdict.worst}});
  }
  return report::json_text(document);
}

}  // namespace

void bench_command(const BenchOptions& options) {
  const std::vector<Call> calls = calls_of(patterns_of(options.call));
  const std::string gpu = device_facts(first_device()).name;
  log_line(fmt::format("timing {} call{} on {}", calls.size(), calls.size() == 1 ? "" : "s", gpu));
  std::vector<BenchResult> results;
  bench(calls, engine_options(options.kernels), [&](const BenchResult& result) {
    if (!options.json) print_result((results.empty() ? table_heading() : "") + table_row(result));
    results.push_back(result);
  });
  print_result(options.json ? as_json(gpu, results) : summary(results));
  for (const BenchResult& result : results) {
    if (!result.verdict.passed()) {
      fail_internal("{} is wrong: {}", result.kernel, result.verdict.first_failure);
    }
  }
}

}  // namespace rowjit::cli
