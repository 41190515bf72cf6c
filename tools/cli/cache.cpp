// rowjit cache: looks after the disk cache.
#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "report/json_output.hpp"
#include "runtime/settings.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
namespace {

std::uint64_t bytes_of(const std::vector<CacheEntry>& entries) {
  std::uint64_t bytes = 0;
  for (const CacheEntry& entry : entries) bytes += entry.bytes;
  return bytes;
}

std::vector<std::string> damaged_files(const DiskCache& cache,
                                       const std::vector<CacheEntry>& entries) {
  std::vector<std::string> names;
  for (const CacheEntry& entry : entries) {
    // One that another process has evicted meanwhile is not damaged.
    if (!cache.read(entry.key) && std::filesystem::exists(cache.path_of(entry.key)))
      names.push_back(cache.path_of(entry.key).filename());
  }
  return names;
}

}  // namespace

void cache_command(const CacheOptions& options) {
  const std::string action = parse_choice("action", options.action, {"info", "verify", "clear"});
  const EngineSettings settings(
      EngineOptions{.jit = Jit::on, .tuning = std::vector<std::filesystem::path>{}});
  const DiskCache& cache = settings.required_cache();
  const std::vector<CacheEntry> entries = action == "clear" ? cache.clear() : cache.entries();
  report::Json document{{"directory", cache.directory().string()},
                        {action == "clear" ? "removed" : "entries", entries.size()},
                        {"bytes", bytes_of(entries)},
                        {"max_bytes", cache.max_bytes()}};
  std::string text = fmt::format(
      "{}: {}{} entries, {} of at most {} bytes\n", printable(cache.directory().string()),
      action == "clear" ? "removed " : "", entries.size(), bytes_of(entries), cache.max_bytes());
  std::vector<std::string> damaged;
  if (action == "verify") {
    document["damaged"] = damaged = damaged_files(cache, entries);
    for (const std::string& name : damaged) text += "damaged: " + name + "\n";
    if (damaged.empty()) text += "none is damaged\n";
  }
  print_result(options.json ? report::json_text(document) : text);
  if (!damaged.empty()) {
    fail_environment(
        "{} of {} entries are damaged, unreadable or of another format. Each counts as a miss; "
        "precompile again, or run rowjit cache clear",
        damaged.size(), entries.size());
  }
}

}  // namespace rowjit::cli
