#include "runtime/pipeline.hpp"

#include "ir/interpreter.hpp"
#include "ops/check.hpp"
#include "rowjit/engine.hpp"
#include "schedule/heuristic.hpp"

namespace rowjit {

Kernel generate(const Problem& problem, const Target& target) {
  return generate(problem.signature, classify(problem, target), target);
}

Kernel generate(const Signature& signature, const Bucket& bucket, const Target& target) {
  return emit(signature, bucket, choose_schedule(signature, bucket, target));
}

CompileRequest compile_request(const Kernel& kernel, const Target& target) {
  return {.name = kernel.name, .source = kernel.source(), .arch = target.arch};
}

std::string kernel_source(const Call& call, std::string_view arch) {
  return generate(check_shapes(call), target_named(arch)).source();
}

void interpret(const Call& call) { interpret(check(call)); }

}  // namespace rowjit
