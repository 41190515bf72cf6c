// Compiles, cold and one at a time, every kernel that an op needs for any number of rows of any
// width up to 262144, and prints how many there are, how many spill, and how long they took.
//
//   rowjit_compile_costs OP DTYPE [ARCH]
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ops/check.hpp"
#include "ops/table.hpp"
#include "runtime/pipeline.hpp"
#include "runtime/reachable.hpp"
#include "support/log.hpp"
#include "support/stopwatch.hpp"

namespace rowjit {
namespace {

void measure(const std::string& op, const std::string& dtype, const std::string& arch) {
  const CallPattern pattern{
      Call(op_named(op)), parse_dtype(dtype), {{"B", 1, 1 << 24}, {"N", 1, 262144}}};
  const Signature signature = check_shapes(pattern.at(smallest(pattern.shape))).signature;
  const Target target = target_named(arch);
  // NVRTC sets itself up on its first compile, which is no cost of any one kernel.
  compile({.name = "empty", .source = "", .arch = target.arch});

  std::vector<double> milliseconds;
  std::set<std::string> names;
  int spilling = 0;
  for (const Bucket& bucket : reachable_buckets(pattern, target)) {
    const Stopwatch stopwatch;
    const Kernel kernel = generate(signature, bucket, target);
    if (!names.insert(kernel.name).second) continue;
    CompileRequest request = compile_request(kernel, target);
    request.extra_options = {"--ptxas-options=-v"};
    spilling += spilled_bytes(compile(request).log) > 0 ? 1 : 0;
    milliseconds.push_back(stopwatch.seconds() * 1e3);
  }
  std::ranges::sort(milliseconds);
  fmt::print("{} {} {}: {} kernels, {} spilling, median {:.0f} ms, worst {:.0f} ms\n", op, dtype,
             target.arch_name(), milliseconds.size(), spilling,
             milliseconds[milliseconds.size() / 2], milliseconds.back());
}

}  // namespace
}  // namespace rowjit

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    rowjit::log_line("usage: rowjit_compile_costs OP DTYPE [ARCH]");
    return 2;
  }
  try {
    rowjit::measure(argv[1], argv[2], argc == 4 ? argv[3] : "sm_90");
    return 0;
  } catch (const std::exception& error) {
    rowjit::log_line(error.what());
    return 1;
  }
}
