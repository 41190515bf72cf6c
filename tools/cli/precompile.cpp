// rowjit precompile and rowjit target: fill the cache for a GPU that may be elsewhere.
#include "runtime/precompile.hpp"

#include <fmt/core.h>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/progress.hpp"
#include "config/target_json.hpp"
#include "driver/context.hpp"
#include "report/json_output.hpp"
#include "runtime/device.hpp"
#include "support/text.hpp"

namespace rowjit::cli {

void precompile_command(const PrecompileOptions& options) {
  const std::vector<CallPattern> patterns = read_workload(options.workload);
  std::vector<NamedTarget> targets;
  for (const std::string& list : options.archs) {
    for (const std::string_view arch : split(list, ',')) targets.push_back({target_named(arch)});
  }
  for (const std::string& file : options.target_files) targets.push_back(read_target(file));
  if (targets.empty()) targets.push_back(choose_target({}));
  std::vector<std::string> archs;
  archs.reserve(targets.size());
  for (const NamedTarget& gpu : targets) archs.push_back(gpu.target.arch_name());

  CubinStore store(engine_options(options.kernels));
  ProgressLine line("kernels for " + join(archs, ", "));
  const Stopwatch stopwatch;
  precompile(patterns, targets, store,
             [&](std::size_t done, std::size_t total) { line.show(done, total); });
  const EngineCounters counters = store.counters();
  const std::string directory = store.settings().required_cache().directory();
  print_result(options.json ? report::json_text({{"compiled", counters.compiles},
                                                 {"cached", counters.disk_hits},
                                                 {"seconds", stopwatch.seconds()},
                                                 {"archs", archs},
                                                 {"directory", directory}})
                            : fmt::format("{} kernels compiled and {} already in {}, in {:.1f} s\n",
                                          counters.compiles, counters.disk_hits,
                                          printable(directory), stopwatch.seconds()));
}

void target_command() { print_result(target_text(Device(first_device()).named_target())); }

}  // namespace rowjit::cli
