// What a call's outputs are, and which kernel it gets.
#include <fmt/core.h>

#include "config/schedule_json.hpp"
#include "ir/print.hpp"
#include "ops/check.hpp"
#include "ops/definition.hpp"
#include "ops/random.hpp"
#include "report/json_output.hpp"
#include "report/reports.hpp"
#include "report/slow_paths.hpp"
#include "runtime/pipeline.hpp"
#include "support/text.hpp"

namespace rowjit::report {
namespace {

std::vector<OutputInfo> wanted_outputs(const Call& call) {
  std::vector<OutputInfo> outputs = call.outputs();
  std::erase_if(outputs, [&](const OutputInfo& output) {
    return !CallAccess::tensor(call, call.op().definition().operand_index(output.name));
  });
  return outputs;
}

Json shape_json(const SymbolicShape& shape) {
  Json sizes = Json::array();
  for (const Dimension& size : shape)
    sizes.push_back(size.name.empty() ? Json(size.first) : Json(size.name));
  return sizes;
}

// The key and the first counter, unless they are inputs, and how many blocks a call takes.
Json random_json(const CallPattern& pattern) {
  const Call call = pattern.at(smallest(pattern.shape));
  const std::vector<std::string> inputs = call.inputs_read();
  const auto state = [&](std::string_view name, std::string_view on_device) -> Json {
    if (std::ranges::count(inputs, name) + std::ranges::count(inputs, on_device) > 0)
      return nullptr;
    return static_cast<std::uint64_t>(
        integer_value(CallAccess::setting(call, call.op().definition().setting_index(name)))
            .value());
  };
  const bool is_symbolic = std::ranges::any_of(
      pattern.shape, [](const Dimension& size) { return size.first != size.last; });
  return {{"key", state(kSeed, kGeneratorSeed)},
          {"counter", state(kOffset, kGeneratorOffset)},
          {"advance", is_symbolic ? Json() : Json(blocks_drawn(call))}};
}

std::string random_text(const CallPattern& pattern) {
  const Json random = random_json(pattern);
  const auto text = [&](const char* key, const std::string& otherwise) {
    return random[key].is_null() ? otherwise : random[key].dump();
  };
  return fmt::format("\nPhilox4x32-10\n  key:       {}\n  counter:   {}\n  advance:   {}\n",
                     text("key", "from an input"), text("counter", "from an input"),
                     text("advance", "1 for every 4 draws"));
}

std::string explanation_json(const CallPattern& pattern, const Target& target,
                             const std::vector<Kernel>& kernels) {
  const Call call = pattern.at(smallest(pattern.shape));
  Json document{{"op", call.op().name()},
                {"arch", target.arch_name()},
                {"reads", call.inputs_read()},
                {"outputs", Json::object()},
                {"kernels", Json::array()}};
  for (const OutputInfo& output : wanted_outputs(call)) {
    document["outputs"][output.name] = {{"shape", shape_json(symbolic_shape_of(pattern, output))},
                                        {"dtype", name_of(output.dtype)}};
  }
  if (call.op().definition().is_random) document["random"] = random_json(pattern);
  for (const Kernel& kernel : kernels) {
    Json& entry = document["kernels"].emplace_back(
        Json{{"name", kernel.name}, {"strategy", name_of(kernel.module.schedule.strategy)}});
    entry.update(to_json(kernel.module.bucket));
    entry.update(Json{{"schedule", to_json(kernel.module.schedule)},
                      {"origin", kernel.record.empty() ? "heuristic" : "tuned"},
                      {"record", kernel.record.empty() ? Json() : Json(kernel.record)},
                      {"launches", kernel.module.launches.size()},
                      {"shared_bytes", kernel.module.shared_bytes},
                      {"other_buckets", Json::array()},
                      {"warnings", Json::array()}});
    for (const auto& [cause, remedy] : slow_paths_of(signature_of(pattern), kernel.module))
      entry["warnings"].push_back({{"cause", cause}, {"remedy", remedy}});
    for (const Bucket& bucket : kernel.other_buckets)
      entry["other_buckets"].push_back(to_json(bucket));
  }
  return json_text(document);
}

std::string as_text(const CallPattern& pattern, const Target& target,
                    const std::vector<Kernel>& kernels) {
  const Call call = pattern.at(smallest(pattern.shape));
  std::string text = fmt::format("{} for {}\n\n", call.op().name(), target.arch_name());
  const std::string program = print(stated_program(call));
  for (const std::string_view line : split(trim(program), '\n'))
    text += fmt::format("  {}\n", line);
  text += "\n";
  for (const OutputInfo& output : wanted_outputs(call)) {
    text += fmt::format("output {}: {} {}\n", output.name, name_of(output.dtype),
                        to_string(symbolic_shape_of(pattern, output)));
  }
  if (call.op().definition().is_random) text += random_text(pattern);
  if (kernels.empty()) text += "\nThe outputs are empty, so no kernel runs.\n";
  for (const Kernel& kernel : kernels) {
    std::string buckets = to_string(kernel.module.bucket);
    for (const Bucket& bucket : kernel.other_buckets)
      buckets += "\n             " + to_string(bucket);
    text += fmt::format(
        "\nkernel {}\n  bucket:    {}\n  schedule:  {}\n  origin:    {}\n"
        "  launches:  {}, {}with {} threads and {} bytes of shared memory a block\n",
        kernel.name, buckets, to_string(kernel.module.schedule),
        kernel.record.empty() ? "heuristic" : "tuned, from " + kernel.record,
        kernel.module.launches.size(), kernel.module.launches.size() > 1 ? "the main one " : "",
        kernel.module.schedule.threads(), kernel.module.shared_bytes);
    for (const auto& [cause, remedy] : slow_paths_of(signature_of(pattern), kernel.module))
      text += fmt::format("  warning:   {}\n  to mend:   {}\n", cause, remedy);
  }
  return text;
}

}  // namespace

std::string explanation(const CallPattern& pattern, const Planning& planning, bool as_json) {
  const std::vector<Kernel> kernels = generate_all(pattern, planning);
  return as_json ? explanation_json(pattern, planning.target, kernels)
                 : as_text(pattern, planning.target, kernels);
}

}  // namespace rowjit::report
