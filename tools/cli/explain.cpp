// rowjit explain: what a call's outputs are, and which kernel it gets.
#include <fmt/core.h>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "config/schedule_json.hpp"
#include "ops/check.hpp"
#include "runtime/pipeline.hpp"
#include "support/shape.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

std::string as_json(const Call& call, const Target& target, const std::vector<Kernel>& kernels) {
  Json document{{"version", kFormatVersion},
                {"op", call.op().name()},
                {"arch", target.arch_name()},
                {"outputs", Json::object()},
                {"kernels", Json::array()}};
  for (const OutputInfo& output : call.outputs()) {
    document["outputs"][output.name] = {
        {"shape", std::vector(output.shape.begin(), output.shape.end())},
        {"dtype", name_of(output.dtype)}};
  }
  for (const Kernel& kernel : kernels) {
    document["kernels"].push_back({{"name", kernel.name},
                                   {"strategy", name_of(kernel.plan.schedule.strategy)},
                                   {"widths", widths_json(kernel.bucket)},
                                   {"layout", name_of(kernel.bucket.layout)},
                                   {"rows", kernel.bucket.few_rows ? "few" : "many"},
                                   {"schedule", to_json(kernel.plan.schedule)},
                                   {"origin", "heuristic"},
                                   {"launches", kernel.plan.steps.size()},
                                   {"shared_bytes", kernel.plan.shared_bytes}});
  }
  return document.dump(2) + "\n";
}

std::string as_text(const Call& call, const Target& target, const std::vector<Kernel>& kernels) {
  std::string text = fmt::format("{} for {}\n\n", call.op().name(), target.arch_name());
  const std::string program = call.op().text();
  for (const std::string_view line : split(trim(program), '\n'))
    text += fmt::format("  {}\n", line);
  text += "\n";
  for (const OutputInfo& output : call.outputs()) {
    text += fmt::format("output {}: {} {}\n", output.name, name_of(output.dtype),
                        to_string(output.shape));
  }
  if (kernels.empty()) text += "\nThe outputs are empty, so no kernel runs.\n";
  for (const Kernel& kernel : kernels) {
    text += fmt::format(
        "\nkernel {}\n  bucket:    {}\n  schedule:  {}\n  origin:    heuristic\n"
        "  launches:  {}, with {} threads and {} bytes of shared memory a block\n",
        kernel.name, to_string(kernel.bucket), to_string(kernel.plan.schedule),
        kernel.plan.steps.size(), kernel.plan.schedule.threads(), kernel.plan.shared_bytes);
  }
  return text;
}

}  // namespace

void explain_command(const ExplainOptions& options) {
  const Call call = make_planning_call(options.call);
  const Problem problem = check_shapes(call);
  const Target target = choose_target(options.arch);
  std::vector<Kernel> kernels;
  if (!problem.has_nothing_to_write()) kernels.push_back(generate(problem, target));
  print_result(options.json ? as_json(call, target, kernels) : as_text(call, target, kernels));
}

}  // namespace rowjit::cli
