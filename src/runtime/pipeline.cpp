#include "runtime/pipeline.hpp"

#include "ir/interpreter.hpp"
#include "ops/check.hpp"
#include "rowjit/engine.hpp"
#include "runtime/reachable.hpp"
#include "schedule/heuristic.hpp"

namespace rowjit {

Kernel generate(const Problem& problem, const Target& target) {
  return generate(problem.signature, classify(problem, target), target);
}

Kernel generate(const Signature& signature, const Bucket& bucket, const Target& target) {
  return emit(signature, bucket, choose_schedule(signature, bucket, target));
}

std::vector<Kernel> generate_all(const CallPattern& pattern, const Target& target) {
  const Signature signature = check_shapes(pattern.at(smallest(pattern.shape))).signature;
  std::vector<Kernel> kernels;
  for (const Bucket& bucket : reachable_buckets(pattern, target))
    kernels.push_back(generate(signature, bucket, target));
  return kernels;
}

CompileRequest compile_request(const Kernel& kernel, const Target& target) {
  return {.name = kernel.name, .source = kernel.source(), .arch = target.arch};
}

std::string kernel_source(const Call& call, std::string_view arch) {
  return generate(check_shapes(call), target_named(arch)).source();
}

void interpret(const Call& call) { interpret(check(call)); }

}  // namespace rowjit
