// rowjit check: validates files without running them.
#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "config/json_reader.hpp"
#include "config/target_json.hpp"
#include "config/tuning_json.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "tune/jobs.hpp"

namespace rowjit::cli {
namespace {

// No program has a brace, or starts with a slash.
bool is_json(const std::string& file) {
  const std::string start = try_read_start(file, 4096).value_or("");
  const std::size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return lower_case(file).ends_with(".json") ||
         (first != std::string::npos && (start[first] == '{' || start[first] == '/'));
}

// Its keys tell what kind of file it is, even if one is misspelt.
void check_json(const std::string& file, const TargetOptions& target) {
  const nlohmann::json document = read_json(file);
  for (const auto& [key, value] : JsonValue(document, file).members()) {
    if (key.starts_with("tu") && value.is_array() && !document.contains("workloads"))
      return check_tuning(file);
  }
  if (document.contains("sm_count")) return static_cast<void>(read_target(file));
  Workload workload = read_tunable_workload(file);
  std::erase_if(workload.items, [](const WorkloadItem& item) {
    return item.tune.filter_place.empty() && item.tune.edges.empty();
  });
  if (!workload.items.empty()) tuning_jobs(workload, choose_target(target).target);
}

}  // namespace

void check_command(const CheckOptions& options) {
  const std::vector<std::string>& files = options.files;
  std::size_t invalid = 0;
  for (const std::string& file : files) {
    try {
      if (is_json(file)) {
        check_json(file, options.target);
      } else {
        Op::load(file);
      }
    } catch (const Error& error) {
      if (files.size() == 1 || error.cause() != Error::Cause::input) throw;
      log_line(error.what());
      ++invalid;
      continue;
    }
    print_result(printable(file) + ": valid\n");
  }
  if (invalid > 0) fail_input("{} of {} files are not valid", invalid, files.size());
}

}  // namespace rowjit::cli
