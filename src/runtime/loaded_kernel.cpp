#include "runtime/loaded_kernel.hpp"

#include <limits>
#include <optional>

#include "codegen/arguments.hpp"
#include "support/error.hpp"

namespace rowjit {
namespace {

constexpr std::int64_t kMaxBlocks = std::numeric_limits<std::int32_t>::max();

}  // namespace

LoadedKernel::LoadedKernel(const Kernel& kernel, const std::string& image, Device& device)
    : plan_(kernel.plan), device_(device), module_(image) {
  const Schedule& schedule = plan_.schedule;
  for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
    const LaunchShape shape{.threads = plan_.threads(plan_.steps[i]),
                            .cluster_blocks = schedule.cluster_blocks,
                            .shared_bytes = plan_.shared_bytes_of(plan_.steps[i]),
                            .dependent_launch = schedule.dependent_launch};
    entries_.push_back(module_.entry(kernel.entries[i], shape, device.handle()));
  }
}

void LoadedKernel::launch(const Problem& problem, CUstream stream) const {
  for (const Step& step : plan_.steps) {
    if (plan_.blocks(step, problem) <= kMaxBlocks) continue;
    fail_input("{}: {} rows of {} are more than one launch can cover; split the call",
               problem.program().name, problem.rows, problem.width);
  }
  std::optional<MemoryPool::Lease> workspace;
  if (const std::size_t bytes = plan_.workspace_bytes(problem); bytes > 0) {
    workspace.emplace(device_.workspaces(), bytes, stream);
  }
  KernelArguments arguments(problem, plan_.schedule, workspace ? workspace->data() : nullptr);
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto blocks = static_cast<unsigned>(plan_.blocks(plan_.steps[i], problem));
    entries_[i].launch(blocks, arguments.pointers(), stream);
  }
}

}  // namespace rowjit
