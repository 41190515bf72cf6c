// The subcommands, and their options as typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rowjit::cli {

// What describes a call.
struct CallOptions {
  std::string op;
  std::optional<std::string> shape;
  std::optional<std::string> dtype;
  std::optional<std::string> axis;
  std::optional<std::string> layout;
  std::vector<std::string> settings;
  std::vector<std::string> operands;
};

struct RunOptions {
  CallOptions call;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string device = "auto";
  bool check = false;
};

struct DumpOptions {
  CallOptions call;
  std::optional<std::string> arch;
  std::string emit = "cuda";
  std::optional<std::string> output;
};

struct ExplainOptions {
  CallOptions call;
  std::optional<std::string> arch;
  bool json = false;
};

struct BenchOptions {
  std::string workload;
  bool json = false;
};

void run_command(const RunOptions& options);
void dump_command(const DumpOptions& options);
void explain_command(const ExplainOptions& options);
void ops_command(bool json);
void check_command(const std::vector<std::string>& files);
void bench_command(const BenchOptions& options);

}  // namespace rowjit::cli
