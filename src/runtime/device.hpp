// One GPU, as the engine sees it.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "driver/memory.hpp"
#include "schedule/target.hpp"

namespace rowjit {

// Asks the driver how many blocks of any kernel are sure to fit a cluster: a power of two.
int placeable_cluster_blocks(CUdevice device, const Target& at_most);

// What to plan for where none is named: the first GPU, or without one an H100.
NamedTarget default_target();

class Device {
 public:
  explicit Device(CUdevice handle);

  [[nodiscard]] CUdevice handle() const { return handle_; }
  [[nodiscard]] const NamedTarget& named_target() const { return gpu_; }
  [[nodiscard]] const Target& target() const { return gpu_.target; }

  // Made when it is first needed: most processes never run a kernel with a workspace.
  const MemoryPool& workspaces();

 private:
  CUdevice handle_;
  NamedTarget gpu_;
  std::mutex pool_mutex_;
  std::atomic<bool> has_pool_ = false;
  std::optional<MemoryPool> pool_;
};

}  // namespace rowjit
