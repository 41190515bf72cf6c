// The subcommands, and their options as typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rowjit::cli {

// What describes a call.
struct CallOptions {
  std::string op;
  bool backward = false;
  std::optional<std::string> shape;
  std::optional<std::string> dtype;
  std::optional<std::string> axis;
  std::optional<std::string> layout;
  std::vector<std::string> settings;
  std::vector<std::string> operands;
};

// What decides the kernels, apart from the call and the GPU.
struct KernelOptions {
  std::vector<std::string> tuning;
  bool no_builtin_tuning = false;
  bool batch_invariant = false;
  bool no_dependent_launch = false;
};

// The GPU to plan for.
struct TargetOptions {
  std::optional<std::string> arch;
  std::optional<std::string> file;
};

struct RunOptions {
  CallOptions call;
  KernelOptions kernels;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string device = "auto";
  bool check = false;
};

struct DumpOptions {
  CallOptions call;
  KernelOptions kernels;
  TargetOptions target;
  std::string emit = "cuda";
  std::optional<std::string> output;
};

struct ExplainOptions {
  CallOptions call;
  KernelOptions kernels;
  TargetOptions target;
  bool json = false;
};

struct OpsOptions {
  CallOptions call;  // With no op, all are listed.
  bool json = false;
};

struct BenchOptions {
  CallOptions call;  // Its op may be a workload file.
  KernelOptions kernels;
  bool json = false;
};

struct TuneOptions {
  std::string workload;
  std::string output;
  bool only_wins = false;
  std::optional<double> min_gain;  // In percent.
  bool json = false;
  std::vector<std::string> fatal_kernels;
  std::vector<std::string> command_line;
};

struct CheckOptions {
  std::vector<std::string> files;
  TargetOptions target;
};

struct PrecompileOptions {
  std::string workload;
  KernelOptions kernels;
  std::vector<std::string> archs;
  std::vector<std::string> target_files;
  bool json = false;
};

struct CacheOptions {
  std::string action;
  bool json = false;
};

void run_command(const RunOptions& options);
void dump_command(const DumpOptions& options);
void explain_command(const ExplainOptions& options);
void ops_command(const OpsOptions& options);
void check_command(const CheckOptions& options);
void tune_command(const TuneOptions& options);
void bench_command(const BenchOptions& options);
void precompile_command(const PrecompileOptions& options);
void cache_command(const CacheOptions& options);
void target_command();

}  // namespace rowjit::cli
