// The rowjit command: its options, and the exit status for each kind of failure.
#include <CLI/CLI.hpp>
#include <csignal>
#include <new>

#include "cli/commands.hpp"
#include "compile/helpers.hpp"
#include "rowjit/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

constexpr const char* kArchHelp = "Such as sm_80 (default: the GPU present, else sm_90)";
constexpr const char* kTargetHelp = "A file from rowjit target, in place of --arch";
constexpr const char* kDTypeHelp = "f16, bf16, f32 (the default) or f64";
constexpr const char* kLayoutHelp = "dense (the default), aligned, contiguous or strided";

void add_optional(CLI::App& command, const std::string& name, std::optional<std::string>& value,
                  const std::string& help) {
  command.add_option_function<std::string>(
      name, [&value](const std::string& text) { value = text; }, help);
}

void add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                  const std::string& form, const std::string& help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void add_call_options(CLI::App& command, CallOptions& call, const std::string& shape_help,
                      const std::string& dtype_help) {
  command.add_option("op", call.op, "A built-in op (see rowjit ops), or a program file")
      ->required();
  add_optional(command, "--shape", call.shape, shape_help);
  add_optional(command, "--dtype", call.dtype, dtype_help);
  add_optional(command, "--axis", call.axis,
               "The axis to reduce along (default -1), or several: 0,2,3");
  add_repeated(command, "--set", call.settings, "NAME=VALUE", "A setting of the op");
  add_repeated(command, "--with", call.operands, "NAME[=DTYPE]",
               "An optional input, or an output that is wanted");
  command.add_flag("--backward", call.backward, "The op's gradients, in place of its values");
}

void add_kernel_options(CLI::App& command, KernelOptions& kernels) {
  add_repeated(command, "--tuning", kernels.tuning, "FILE",
               "Tuning records, in place of ROWJIT_TUNING");
  command.add_flag("--no-builtin-tuning", kernels.no_builtin_tuning,
                   "Leave out the records that are built in");
  command.add_flag("--batch-invariant", kernels.batch_invariant,
                   "A row's bits depend only on its values and width");
  command.add_flag("--no-dependent-launch", kernels.no_dependent_launch,
                   "Kernels do not start before the previous one has ended");
}

void add_planning_options(CLI::App& command, CallOptions& call, TargetOptions& target) {
  add_call_options(command, call, "The inputs' shape: 4096,50257, B,V=1..65536 or scalar",
                   kDTypeHelp);
  add_optional(command, "--layout", call.layout, kLayoutHelp);
  add_optional(command, "--arch", target.arch, kArchHelp);
  add_optional(command, "--target", target.file, kTargetHelp);
}

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Run an op on .npy files");
  add_call_options(command, options.call, "The inputs' shape; without --input they are random",
                   "Convert the inputs to this dtype as they are loaded; one of 8 bits is for the "
                   "operand that takes it");
  add_repeated(command, "--input", options.inputs, "NAME=FILE", "An input");
  add_repeated(command, "--output", options.outputs, "NAME=FILE", "Where to save an output");
  command.add_option("--device", options.device,
                     "auto, cuda, or cpu for the reference interpreter");
  add_kernel_options(command, options.kernels);
  command.add_flag("--check", options.check, "Compare the results with the float64 reference");
  command.callback([&options] { run_command(options); });
}

void add_dump(CLI::App& app, DumpOptions& options) {
  CLI::App& command = *app.add_subcommand("dump", "Print the kernel for a shape");
  add_planning_options(command, options.call, options.target);
  add_kernel_options(command, options.kernels);
  command.add_option("--emit", options.emit, "cuda (the default), ir, plan, ptx or cubin");
  add_optional(command, "-o,--output", options.output, "A file or a directory, in place of stdout");
  command.callback([&options] { dump_command(options); });
}

void add_explain(CLI::App& app, ExplainOptions& options) {
  CLI::App& command = *app.add_subcommand("explain", "Show how a call is scheduled");
  add_planning_options(command, options.call, options.target);
  add_kernel_options(command, options.kernels);
  command.add_flag("--json", options.json, "Print JSON");
  command.callback([&options] { explain_command(options); });
}

void add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App& command =
      *app.add_subcommand("bench", "Check and time a call or a workload beside a copy kernel");
  add_call_options(command, options.call, "The inputs' shape, such as 4096,50257", kDTypeHelp);
  command.get_option("op")->description("A built-in op, a program file, or a JSON workload");
  add_optional(command, "--layout", options.call.layout, kLayoutHelp);
  add_kernel_options(command, options.kernels);
  command.add_flag("--json", options.json, "Print JSON");
  command.callback([&options] { bench_command(options); });
}

void add_precompile(CLI::App& app, PrecompileOptions& options) {
  CLI::App& command =
      *app.add_subcommand("precompile", "Compile every kernel that a workload can reach");
  command.add_option("workload", options.workload, "A JSON workload")->required();
  add_repeated(command, "--arch", options.archs, "ARCH", kArchHelp);
  add_repeated(command, "--target", options.target_files, "FILE", kTargetHelp);
  add_kernel_options(command, options.kernels);
  command.add_flag("--json", options.json, "Print JSON");
  command.callback([&options] { precompile_command(options); });
}

void add_cache(CLI::App& app, CacheOptions& options) {
  CLI::App& command = *app.add_subcommand("cache", "Look after the disk cache");
  command.add_option("action", options.action, "info, verify or clear")->required();
  command.add_flag("--json", options.json, "Print JSON");
  command.callback([&options] { cache_command(options); });
}

void add_ops(CLI::App& app, OpsOptions& options) {
  CLI::App& command = *app.add_subcommand("ops", "List the built-in ops, or show one");
  command.add_option("op", options.call.op, "A built-in op, or a program file");
  command.add_flag("--backward", options.call.backward, "Show its backward op");
  command.add_flag("--json", options.json, "Print JSON");
  command.callback([&options] { ops_command(options); });
}

void add_check(CLI::App& app, CheckOptions& options) {
  CLI::App& command =
      *app.add_subcommand("check", "Validate programs, workloads and tuning records");
  command.add_option("files", options.files, "Programs and JSON files")->required();
  add_optional(command, "--arch", options.target.arch, kArchHelp);
  add_optional(command, "--target", options.target.file, kTargetHelp);
  command.callback([&options] { check_command(options); });
}

void add_tune(CLI::App& app, TuneOptions& options) {
  CLI::App& command =
      *app.add_subcommand("tune", "Find the fastest schedules for a workload on this GPU");
  command.add_option("workload", options.workload, "A JSON workload")->required();
  command.add_option("-o,--output", options.output, "The file of records to make, or to add to")
      ->required();
  command.add_flag("--only-wins", options.only_wins,
                   "At the end, drop the records that say only what the heuristic does");
  command
      .add_option_function<double>(
          "--min-gain", [&options](double percent) { options.min_gain = percent; },
          "As --only-wins, and also drop the records that gain less than this")
      ->type_name("PERCENT");
  add_repeated(command, "--skip-kernel", options.fatal_kernels, "NAME",
               "A candidate not to launch");
  command.add_flag("--json", options.json, "Print JSON");
  command.callback([&options] { tune_command(options); });
}

int report(const std::string& message, int status) {
  log_line("error: " + message);
  return status;
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("rowjit compiles row reductions to CUDA kernels at run time.", "rowjit");
  app.set_version_flag("--version", "rowjit " ROWJIT_VERSION);
  app.require_subcommand(1);
  RunOptions run;
  DumpOptions dump;
  ExplainOptions explain;
  BenchOptions bench;
  PrecompileOptions precompile;
  CacheOptions cache;
  OpsOptions ops;
  CheckOptions check;
  TuneOptions tune;
  tune.command_line.assign(argv, argv + argc);
  add_run(app, run);
  add_dump(app, dump);
  add_explain(app, explain);
  add_bench(app, bench);
  add_tune(app, tune);
  add_precompile(app, precompile);
  app.add_subcommand("target", "Print this GPU's facts, for --target on another machine")
      ->callback(target_command);
  add_cache(app, cache);
  add_check(app, check);
  add_ops(app, ops);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    if (!app.get_subcommands().empty()) {
      return report(std::string(error.what()) + "; see rowjit " +
                        app.get_subcommands().front()->get_name() + " --help",
                    kBadInput);
    }
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    return report(argc > 1 ? "unknown command " + quote(argv[1]) + "; " + suggest(argv[1], names)
                           : "give a command: " + join(names, ", "),
                  kBadInput);
  }
  return 0;
}

}  // namespace
}  // namespace rowjit::cli

int main(int argc, char** argv) {
  using namespace rowjit::cli;  // NOLINT(google-build-using-namespace)
  // A file size limit is then an error like a full disk, and not the end of the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    if (argc != 2 || std::string_view(argv[1]) != rowjit::kHelperCommand)
      return parse_and_run(argc, argv);
    rowjit::serve_compiles();
    return 0;
  } catch (const rowjit::Error& error) {
    return report(error.what(),
                  error.cause() == rowjit::Error::Cause::input ? kBadInput : kFailure);
  } catch (const std::bad_alloc&) {
    return report("out of host memory; use smaller tensors", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}
