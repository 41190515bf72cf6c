#include "tune/bench.hpp"

#include "driver/context.hpp"
#include "ops/check.hpp"
#include "ops/shape_rules.hpp"
#include "runtime/cubin_store.hpp"
#include "runtime/loaded_kernel.hpp"
#include "runtime/pipeline.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"
#include "support/shape.hpp"
#include "tune/testbed.hpp"

namespace rowjit {

void bench(const std::vector<Call>& calls, const EngineOptions& options,
           const std::function<void(const BenchResult&)>& report) {
  for (const Call& call : calls) {
    if (check_shapes(call).has_nothing_to_write()) {
      fail_input("{} on the shape {} has nothing to compute, so it cannot be timed",
                 call.op().name(), to_string(CallShape(call, dtype_of_call(call)).whole));
    }
  }
  const ContextScope context;
  Device device(context.device());
  Testbed testbed(device);
  CubinStore cubins(options);
  const Planning planning = cubins.planning_for(device.named_target());
  Planning plain = planning;
  const bool has_two_kinds = std::exchange(plain.target.dependent_launch, false);
  const auto cubin_for = [&](const Problem& problem, const Planning& how) {
    const CompileRequest request = compile_request(generate(problem, how), how.target);
    cubins.dump(request);
    return cubins.get(request);
  };
  std::vector<std::array<std::string, 2>> images(calls.size());
  parallel_for(calls.size(), [&](std::size_t i) {
    images[i][0] = cubin_for(check_shapes(calls[i]), planning);
    if (has_two_kinds) images[i][1] = cubin_for(check_shapes(calls[i]), plain);
  });

  for (std::size_t i = 0; i < calls.size(); ++i) {
    Problem problem = check_shapes(calls[i]);
    testbed.provide(problem);
    const Kernel kernel = generate(problem, planning);
    BenchResult result;
    result.call = &calls[i];
    result.kernel = kernel.name;
    result.schedule = kernel.module.schedule;
    result.bytes = bytes_moved(problem);
    result.copy_seconds = testbed.copy_seconds(problem, usual_sampling(problem));
    const auto measure = [&](const LoadedKernel& loaded) {
      const auto enqueue = [&](const Problem& part) { loaded.launch(part, testbed.stream()); };
      if (result.verdict.passed())
        result.verdict = testbed.verify(problem, calls[i].op().definition().accuracy, enqueue);
      return testbed.seconds_per_call(usual_sampling(problem), [&] { enqueue(problem); });
    };
    result.seconds = measure({kernel, images[i][0], device});
    result.plain_seconds =
        has_two_kinds ? measure({generate(problem, plain), images[i][1], device}) : result.seconds;
    report(result);
  }
}

}  // namespace rowjit
