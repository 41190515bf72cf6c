#include "runtime/loaded_kernel.hpp"

#include <optional>

#include "codegen/arguments.hpp"
#include "support/error.hpp"

namespace rowjit {

LoadedKernel::LoadedKernel(const Kernel& kernel, const std::string& image, Device& device)
    : plan_(kernel.plan), device_(device), module_(image) {
  for (const Step& step : plan_.steps) {
    const LaunchShape shape{.threads = plan_.threads(step),
                            .cluster_blocks = plan_.cluster_blocks(step),
                            .shared_bytes = plan_.shared_bytes_of(step),
                            .dependent_launch = plan_.schedule.dependent_launch};
    entries_.push_back(module_.entry(kernel.entries[entries_.size()], shape, device.handle()));
    if (plan_.takes_rounds(step))
      resident_blocks_ = entries_.back().blocks_per_sm() * device.target().sm_count;
  }
}

void LoadedKernel::warm_up(CUstream stream, bool uses_pool) const {
  const RelaxedCaptureScope relaxed;
  for (const Entry& entry : entries_) entry.load();
  // The pool gets its memory with the first lease, and then keeps it.
  if (uses_pool && plan_.steps.size() > 1 && !is_capturing(stream)) {
    const MemoryPool::Lease first(device_.workspaces(), 1, stream);
  }
}

std::size_t LoadedKernel::workspace_bytes(const Problem& problem) const {
  return Grid(plan_, problem, resident_blocks_).workspace_bytes();
}

void LoadedKernel::launch(const Problem& problem, CUstream stream,
                          const Workspace& workspace) const {
  const Grid grid(plan_, problem, resident_blocks_);
  std::optional<MemoryPool::Lease> lease;
  void* memory = workspace.memory.data();
  if (const std::size_t bytes = grid.workspace_bytes(); bytes > workspace.memory.size()) {
    if (memory != nullptr) {
      fail_input("{}: the workspace has {} bytes, but this call needs {}", problem.program().name,
                 workspace.memory.size(), bytes);
    }
    if (workspace.source != nullptr) memory = workspace.source->allocate(bytes);
    if (memory == nullptr) memory = lease.emplace(device_.workspaces(), bytes, stream).data();
  }
  KernelArguments arguments(problem, plan_, grid, memory);
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (const std::uint32_t blocks = grid.blocks(plan_.steps[i]); blocks > 0)
      entries_[i].launch(blocks, arguments.pointers(), stream);
  }
}

}  // namespace rowjit
