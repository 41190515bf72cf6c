// rowjit check: validates files without running them.
#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "rowjit/pattern.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace rowjit::cli {

void check_command(const std::vector<std::string>& files) {
  std::size_t invalid = 0;
  for (const std::string& file : files) {
    try {
      if (lower_case(file).ends_with(".json")) {
        read_workload(file);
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
