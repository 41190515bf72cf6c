// rowjit dump: a kernel at any stage of the pipeline.
#include <unistd.h>

#include <filesystem>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "ops/check.hpp"
#include "runtime/pipeline.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"

namespace rowjit::cli {
namespace {

std::string contents_of(const std::string& form, const Call& call, const Kernel& kernel,
                        const Target& target) {
  if (form == "ir") return call.op().text();
  if (form == "cuda") return kernel.source();
  const Compiled compiled = compile(compile_request(kernel, target));
  return form == "ptx" ? compiled.ptx : compiled.cubin;
}

std::string extension_of(const std::string& form) {
  if (form == "ir") return ".rj";
  return form == "cuda" ? ".cu" : "." + form;
}

}  // namespace

void dump_command(const DumpOptions& options) {
  const Call call = make_planning_call(options.call);
  const std::string form = parse_choice("--emit", options.emit, {"cuda", "ir", "ptx", "cubin"});
  if (form == "cubin" && !options.output && isatty(STDOUT_FILENO) != 0) {
    fail_input("a cubin is not text; give -o FILE, or redirect stdout");
  }
  const Target target = choose_target(options.arch);
  const Kernel kernel = generate(check_shapes(call), target);
  const std::string contents = contents_of(form, call, kernel, target);
  if (!options.output) return print_result(contents);

  std::filesystem::path path = *options.output;
  std::error_code ignored;
  if (options.output->ends_with('/') || std::filesystem::is_directory(path, ignored)) {
    make_directories(path);
    path /= kernel.name + extension_of(form);
  }
  write_file(path, contents);
  log_line("wrote " + path.string());
}

}  // namespace rowjit::cli
