#include "rowjit/engine.hpp"

#include "driver/context.hpp"
#include "ops/check.hpp"
#include "runtime/cubin_store.hpp"
#include "runtime/loaded_kernel.hpp"
#include "runtime/pipeline.hpp"
#include "support/once_map.hpp"

namespace rowjit {

struct KernelKey {
  Digest program;
  std::array<DType, kMaxOperands> dtypes{};
  Bucket bucket;
  CUdevice device = 0;

  bool operator==(const KernelKey&) const = default;
};

struct HashKernelKey {
  std::size_t operator()(const KernelKey& key) const {
    const auto width = static_cast<std::size_t>(key.bucket.first_width);
    return key.program.low + width * 8 + static_cast<std::size_t>(key.dtypes[0]);
  }
};

class Engine::State {
 public:
  explicit State(const EngineOptions& options)
      : cubins_(options), allows_dependent_launch_(options.dependent_launch) {}

  Device& device(const ContextScope& context) {
    return devices_.get(context.device(),
                        [&] { return std::make_unique<Device>(context.device()); });
  }

  [[nodiscard]] Target target_of(const Device& device) const {
    Target target = device.target();
    target.dependent_launch = target.dependent_launch && allows_dependent_launch_;
    return target;
  }

  // A warm call only classifies the problem and looks its kernel up.
  const LoadedKernel& kernel_for(const Problem& problem, const ContextScope& context) {
    Device& gpu = device(context);
    const Target target = target_of(gpu);
    const KernelKey key{problem.program().digest, problem.signature.dtypes,
                        classify(problem, target), gpu.handle()};
    return kernels_.get(key, [&] {
      const Kernel kernel = generate(problem, target);
      const std::string cubin = cubins_.get(compile_request(kernel, target));
      const RelaxedCaptureScope relaxed;
      return std::make_unique<LoadedKernel>(kernel, cubin, gpu);
    });
  }

  [[nodiscard]] EngineCounters counters() const { return cubins_.counters(); }

 private:
  CubinStore cubins_;
  bool allows_dependent_launch_;
  OnceMap<CUdevice, Device> devices_;
  OnceMap<KernelKey, LoadedKernel, HashKernelKey> kernels_;
};

Engine::Engine(const EngineOptions& options) : state_(std::make_unique<State>(options)) {}
Engine::~Engine() = default;
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;

void Engine::run(const Call& call, Stream stream) {
  const Problem problem = check(call);
  if (problem.has_nothing_to_write()) return;
  const ContextScope context(stream);
  state_->kernel_for(problem, context).launch(problem, stream);
}

void Engine::prepare(const Call& call, Stream stream) {
  const Problem problem = check_shapes(call);
  if (problem.has_nothing_to_write()) return;
  const ContextScope context(stream);
  state_->kernel_for(problem, context);
}

std::string Engine::source(const Call& call, Stream stream) {
  const Problem problem = check_shapes(call);
  const ContextScope context(stream);
  return generate(problem, state_->target_of(state_->device(context))).source();
}

EngineCounters Engine::counters() const { return state_->counters(); }

}  // namespace rowjit
