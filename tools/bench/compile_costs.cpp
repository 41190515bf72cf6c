// Cold compiles, one at a time, with the choice of the schedule.
//
//   rowjit_compile_costs OP DTYPE [ARCH]   every kernel of an op for any rows of up to 262144
//   rowjit_compile_costs ops [PART PARTS]  some kernels of every op and of its backward op
//   rowjit_compile_costs deep [PART PARTS] costly and long programs, of 20 and of 200 nodes
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "bench/builtin_patterns.hpp"
#include "ops/check.hpp"
#include "ops/table.hpp"
#include "runtime/pipeline.hpp"
#include "runtime/reachable.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/stopwatch.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

class Costs {
 public:
  explicit Costs(const std::string& arch = "sm_90") : target_(target_named(arch)) {
    // NVRTC sets itself up on its first compile, which is no cost of any one kernel.
    compile({.name = "empty", .source = "", .arch = target().arch});
  }

  [[nodiscard]] const Target& target() const { return target_.target; }

  void add(const Signature& signature, const Bucket& bucket) {
    const Stopwatch stopwatch;
    const Kernel kernel = generate(signature, bucket, target_);
    if (!names_.insert(kernel.name).second) return;
    CompileRequest request = compile_request(kernel, target());
    request.extra_options = {"--ptxas-options=-v"};
    spilling_ += spilled_bytes(compile(request).log) > 0 ? 1 : 0;
    times_.emplace_back(stopwatch.seconds() * 1e3,
                        to_string(bucket) + ": " + to_string(kernel.module.schedule));
  }

  // Decoding and training, aligned and not.
  void add_usual_shapes(const CallPattern& pattern) {
    for (const Dims& shape : {Dims{65536, 128}, Dims{16, 4096}, Dims{8192, 4096}, Dims{4096, 5002},
                              Dims{4, 128256}, Dims{2048, 50258}, Dims{512, 327682}}) {
      const Problem problem = check_shapes(pattern.at(shape));
      add(problem.signature, target_.bucket_of(problem));
    }
  }

  void print(const std::string& what, bool lists_all = false) {
    std::ranges::sort(times_);
    fmt::print("{}: {} kernels, {} spilling, median {:.0f} ms, worst {:.0f} ms ({})", what,
               times_.size(), spilling_, times_[times_.size() / 2].first, times_.back().first,
               times_.back().second);
    for (const auto& [time, unused] : times_) {
      if (lists_all) fmt::print(" {:.0f}", time);
    }
    fmt::print("\n");
    static_cast<void>(std::fflush(stdout));
  }

 private:
  Planning target_;
  std::set<std::string> names_;
  std::vector<std::pair<double, std::string>> times_;
  int spilling_ = 0;
};

void measure_op(const std::string& op, const std::string& dtype, const std::string& arch) {
  const CallPattern pattern{
      Call(op_named(op)), parse_dtype(dtype), {{"B", 1, 1 << 24}, {"N", 1, 262144}}};
  Costs costs(arch);
  for (const Bucket& bucket : reachable_buckets(pattern, costs.target()))
    costs.add(signature_of(pattern), bucket);
  costs.print(fmt::format("{} {} {}", op, dtype, arch));
}

using Cases = std::vector<std::pair<std::string, CallPattern>>;

Cases builtin_cases() {
  Cases cases;
  for (CallPattern& pattern : builtin_patterns(/*with_backward=*/true, /*required=*/8)) {
    if (pattern.dtype == DType::f32) pattern.dtype = DType::bf16;
    cases.emplace_back(pattern.call.op().name(), pattern);
  }
  Call filtered(op_named("sample"));
  cases.emplace_back("sample with top_k and top_p",
                     CallPattern{filtered.set("top_k", 50).set("top_p", 0.9), DType::f32});
  return cases;
}

Cases deep_cases() {
  Cases cases;
  const auto add = [&](const std::string& name, const std::string& text) {
    const Op op = Op::parse(text, "deep");
    cases.emplace_back(name, CallPattern{Call(op), DType::f16});
    cases.emplace_back(name + ", backward", CallPattern{Call(op.backward()), DType::f16});
  };
  add("a norm of a sine", "input x\nv = x + sin(col * 0.5)\noutput y = v * rsqrt(mean(v * v))");
  for (const auto& [step, nodes] :
       std::vector<std::pair<std::string, int>>{{"v - max(v * x)", 3},
                                                {"sin(v) + x", 2},
                                                {"pow(v, x) + erf(v)", 3},
                                                {"v * rsqrt(mean(v * v)) + x", 6},
                                                {"cumsum(v) * x", 2},
                                                {"softmax(v) * x", 6}}) {
    for (const int size : {20, 200}) {
      std::string text = "input x\nv0 = x\n";
      const int steps = (size - 3) / nodes;
      for (int i = 0; i < steps; ++i) text += fmt::format("v{} = step(v{}, x)\n", i + 1, i);
      add(fmt::format("{} x {}", steps, step),
          fmt::format("def step(v, x):\nreturn {}\n{}output y = v{} - max(v{})", step, text, steps,
                      steps));
    }
  }
  return cases;
}

void measure_cases(const Cases& cases, std::size_t part, std::size_t parts) {
  for (std::size_t i = part; i < cases.size(); i += parts) {
    Costs costs;
    try {
      costs.add_usual_shapes(cases[i].second);
      costs.print(cases[i].first, true);
    } catch (const Error& error) {
      fmt::print("{}: {}\n", cases[i].first, error.what());
    }
  }
}

}  // namespace
}  // namespace rowjit

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    if (words.size() % 2 == 1 && words.size() <= 3 && (words[0] == "ops" || words[0] == "deep")) {
      const bool has_parts = words.size() == 3;
      rowjit::measure_cases(words[0] == "ops" ? rowjit::builtin_cases() : rowjit::deep_cases(),
                            has_parts ? std::stoul(words[1]) : 0,
                            has_parts ? std::max(std::stoul(words[2]), 1UL) : 1);
    } else if (words.size() == 2 || words.size() == 3) {
      rowjit::measure_op(words[0], words[1], words.size() == 3 ? words[2] : "sm_90");
    } else {
      rowjit::log_line("usage: rowjit_compile_costs OP DTYPE [ARCH] | ops|deep [PART PARTS]");
      return 2;
    }
    return 0;
  } catch (const std::exception& error) {
    rowjit::log_line(error.what());
    return 1;
  }
}
