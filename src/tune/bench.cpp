#include "tune/bench.hpp"

#include "driver/context.hpp"
#include "ops/check.hpp"
#include "ops/shape_rules.hpp"
#include "runtime/pipeline.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"
#include "support/shape.hpp"
#include "tune/testbed.hpp"

namespace rowjit {
namespace {

Call with_data(const Call& call, const Problem& problem) {
  Call bound = call;
  const OpDefinition& op = call.op().definition();
  const Program& program = problem.program();
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    const std::size_t index = op.operand_index(program.operand_name(i));
    Tensor tensor = *CallAccess::tensor(call, index);
    if (index >= op.inputs.size()) tensor.shape = call.outputs()[index - op.inputs.size()].shape;
    tensor.data = problem.data[i];
    bound.bind(program.operand_name(i), tensor);
  }
  return bound;
}

}  // namespace

void bench(const std::vector<Call>& calls, const std::function<void(const BenchResult&)>& report) {
  for (const Call& call : calls) {
    if (check_shapes(call).has_nothing_to_write()) {
      fail_input("{} on the shape {} has nothing to compute, so it cannot be timed",
                 call.op().name(), to_string(shape_of_call(call, dtype_of_call(call))));
    }
  }
  const ContextScope context;
  const Device device(context.device());
  Testbed testbed(device);
  CUstream stream = testbed.stream();
  Engine engine;
  Engine plain_engine({.dependent_launch = false});
  const bool has_two_kinds = device.target().dependent_launch;
  parallel_for(calls.size(), [&](std::size_t i) {
    engine.prepare(calls[i], stream);
    if (has_two_kinds) plain_engine.prepare(calls[i], stream);
  });

  for (const Call& call : calls) {
    Problem problem = check_shapes(call);
    testbed.provide(problem);
    const Call bound = with_data(call, problem);
    const Kernel kernel = generate(problem, device.target());
    BenchResult result;
    result.call = &call;
    result.kernel = kernel.name;
    result.schedule = kernel.plan.schedule;
    result.bytes = bytes_moved(problem);
    result.copy_seconds = testbed.copy_seconds(problem);
    const auto measure = [&](Engine& which) {
      const auto enqueue = [&] { which.run(bound, stream); };
      if (result.verdict.passed()) {
        result.verdict = testbed.verify(problem, call.op().definition().accuracy, enqueue);
      }
      return testbed.seconds_per_call(problem, enqueue);
    };
    result.seconds = measure(engine);
    result.plain_seconds = has_two_kinds ? measure(plain_engine) : result.seconds;
    report(result);
  }
}

}  // namespace rowjit
