#include "rowjit/engine.hpp"

#include <algorithm>

#include "ops/check.hpp"
#include "ops/definition.hpp"
#include "ops/random.hpp"
#include "runtime/kernel_cache.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"

namespace rowjit {

Engine::Engine(const EngineOptions& options) : kernels_(std::make_unique<KernelCache>(options)) {}

Engine::~Engine() {
  if (kernels_ && kernels_->is_inherited()) static_cast<void>(kernels_.release());
}

Engine::Engine(Engine&& other) noexcept = default;

Engine& Engine::operator=(Engine&& other) noexcept {
  Engine old(std::move(other));
  kernels_.swap(old.kernels_);
  return *this;
}

void Engine::run(const Call& call, Stream stream) {
  const Problem problem = check(call);
  if (problem.has_nothing_to_write()) return;
  const ContextScope context(stream);
  kernels_->kernel_for(problem, context, stream)
      .launch(problem, stream, CallAccess::workspace(call));
}

RandomState Engine::run(Call call, Generator& generator, Stream stream) {
  // A call with wrong operands or settings takes no numbers.
  check(call);
  const ContextScope context(stream);
  if (is_capturing(stream)) {
    fail_input(
        "{}: every replay of this graph would draw the same numbers; use a generator in device "
        "memory",
        call.op().name());
  }
  const RandomState used = generator.reserve(call);
  run(call, stream);
  return used;
}

void Engine::run(Call call, const DeviceGenerator& generator, Stream stream) {
  const Call advance = reserve_on_device(generator, call);
  run(call, stream);
  run(advance, stream);
}

void Engine::prepare(const Call& call, Stream stream) {
  const Problem problem = check_shapes(call);
  if (problem.has_nothing_to_write()) return;
  const ContextScope context(stream);
  kernels_->prepare(problem, context, stream, CallAccess::workspace(call).needs_pool());
}

void Engine::prepare(const std::vector<CallPattern>& patterns, Stream stream,
                     const Progress& progress) {
  const ContextScope context(stream);
  const std::vector<KernelSpec> specs =
      kernels_to_serve(patterns, kernels_->planning(context), kernels_->uses_stand_ins());
  const bool uses_pool = std::ranges::any_of(patterns, [](const CallPattern& pattern) {
    return CallAccess::workspace(pattern.call).needs_pool();
  });
  parallel_for(
      specs.size(),
      [&](std::size_t i) {
        kernels_->prepare(specs[i], ContextScope(context.context()), stream, uses_pool);
      },
      progress);
}

std::size_t Engine::workspace_bytes(const Call& call, Stream stream) {
  const Problem problem = check_shapes(call);
  if (problem.has_nothing_to_write()) return 0;
  return kernels_->workspace_bytes(problem, ContextScope(stream));
}

std::string Engine::source(const Call& call, Stream stream) {
  const Problem problem = check_shapes(call);
  return generate(problem, kernels_->planning(ContextScope(stream))).source();
}

EngineCounters Engine::counters() const { return kernels_->counters(); }

}  // namespace rowjit
