// rowjit dump, explain and ops, which print reports.
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "ir/print.hpp"
#include "ops/check.hpp"
#include "report/reports.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
namespace {

std::vector<report::Dump> dumps_of(const std::string& form, const DumpOptions& options,
                                   bool allows_several) {
  const CallOptions& call = options.call;
  // A program does not depend on its shape.
  if (form == "ir" && !call.shape && call.operands.empty() && call.settings.empty() && !call.dtype)
    return {{"program.rj", make_call(call).op().text()}};
  const CallPattern pattern = make_pattern(options.call);
  if (form == "ir")
    return {{"program.rj", print(stated_program(pattern.at(smallest(pattern.shape))))}};
  return report::dump_kernels(form, pattern, make_planning(options.kernels, options.target),
                              allows_several);
}

}  // namespace

void explain_command(const ExplainOptions& options) {
  const CallPattern pattern = make_pattern(options.call);
  print_result(
      report::explanation(pattern, make_planning(options.kernels, options.target), options.json));
}

void ops_command(const OpsOptions& options) {
  const CallOptions& call = options.call;
  if (call.backward && call.op.empty()) fail_input("--backward needs the name of an op");
  print_result(call.op.empty() ? report::op_reference(options.json)
                               : report::op_page(make_call(call).op(), options.json));
}

void dump_command(const DumpOptions& options) {
  const std::string form = parse_choice("--emit", options.emit, report::dump_forms());
  const std::string output = options.output.value_or("-");
  if (form == "cubin" && output == "-" && isatty(STDOUT_FILENO) != 0) {
    fail_input("a cubin is not text; give -o FILE, or redirect stdout");
  }
  // A shape with a name in it asks for a directory, however many kernels it reaches.
  const bool is_symbolic =
      options.call.shape &&
      std::ranges::any_of(parse_shape(*options.call.shape),
                          [](const Dimension& size) { return size.first != size.last; });
  const std::filesystem::path path = output;
  std::error_code ignored;
  const bool is_directory =
      output != "-" && (output.ends_with('/') || std::filesystem::is_directory(path, ignored) ||
                        (is_symbolic && !path.has_extension()));
  const std::vector<report::Dump> dumps = dumps_of(form, options, is_directory);
  if (output == "-") return print_result(dumps.front().contents);
  if (is_directory) make_directories(path);
  for (const report::Dump& dump : dumps) {
    const std::filesystem::path file = is_directory ? path / dump.file_name : path;
    write_file(file, dump.contents);
    log_line("wrote " + printable(file.string()));
  }
}

}  // namespace rowjit::cli
