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
  const LaunchShape shape{.threads = schedule.threads(),
                          .cluster_blocks = schedule.cluster_blocks,
                          .shared_bytes = plan_.shared_bytes,
                          .dependent_launch = schedule.dependent_launch};
  for (const std::string& name : kernel.entries) {
    entries_.push_back(module_.entry(name, shape, device.handle()));
  }
}

void LoadedKernel::launch(const Problem& problem, CUstream stream) const {
  // No later step has more blocks than the first.
  if (plan_.blocks(plan_.steps.front(), problem) > kMaxBlocks) {
    fail_input("{}: {} rows of {} are more than one launch can cover; split the call",
               problem.program().name, problem.rows, problem.width);
  }
  std::optional<MemoryPool::Lease> workspace;
  if (const std::size_t bytes = plan_.workspace_bytes(problem); bytes > 0) {
    workspace.emplace(device_.workspaces(), bytes, stream);
  }
  KernelArguments arguments(problem, workspace ? workspace->data() : nullptr);
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto blocks = static_cast<unsigned>(plan_.blocks(plan_.steps[i], problem));
    entries_[i].launch(blocks, arguments.pointers(), stream);
  }
}

}  // namespace rowjit
