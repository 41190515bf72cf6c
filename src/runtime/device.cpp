#include "runtime/device.hpp"

#include "driver/context.hpp"

namespace rowjit {

Device::Device(CUdevice handle) : handle_(handle) {
  const DeviceFacts facts = device_facts(handle);
  gpu_ = {target_of_device(facts.arch, facts.sm_count, facts.max_shared_bytes), facts.name};
}

const MemoryPool& Device::workspaces() {
  if (has_pool_) return *pool_;
  const std::lock_guard lock(pool_mutex_);
  if (!pool_) {
    const RelaxedCaptureScope relaxed;
    pool_.emplace(handle_);
  }
  has_pool_ = true;
  return *pool_;
}

}  // namespace rowjit
