#include "runtime/device.hpp"

#include <algorithm>
#include <bit>

#include "driver/context.hpp"
#include "driver/library.hpp"
#include "rowjit/error.hpp"

namespace rowjit {

int placeable_cluster_blocks(CUdevice device, const Target& at_most) {
  const ContextScope context = ContextScope::on_device(device);
  const RelaxedCaptureScope relaxed;
  // In PTX, as there may be no NVRTC. With all the shared memory, each block needs an SM of its
  // own.
  const Library probe(
      ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry probe() { ret; }\n");
  const LaunchShape shape{.threads = 32,
                          .cluster_blocks = at_most.max_cluster_blocks,
                          .shared_bytes = static_cast<std::size_t>(at_most.max_shared_bytes)};
  const int blocks = probe.entry("probe", shape, device).largest_cluster();
  return static_cast<int>(std::bit_floor<unsigned>(std::clamp(blocks, 1, shape.cluster_blocks)));
}

NamedTarget default_target() {
  return why_no_gpu() ? NamedTarget{target_named("sm_90")} : Device(first_device()).named_target();
}

Device::Device(CUdevice handle) : handle_(handle) {
  const DeviceFacts facts = device_facts(handle);
  gpu_ = {typical_target(facts.arch, facts.sm_count), facts.name};
  Target& target = gpu_.target;
  target.max_shared_bytes = facts.max_shared_bytes;
  const bool is_typical = std::ranges::count(known_targets(), target) > 0;
  target.l2_bytes = facts.l2_bytes;
  // A smaller GPU, or a MIG slice, may have too few SMs in one place. Asking takes a compile.
  if (target.max_cluster_blocks == 1 || is_typical) return;
  try {
    target.max_cluster_blocks = placeable_cluster_blocks(handle, target);
  } catch (const Error&) {
    // The driver may have no PTX compiler.
    target.max_cluster_blocks = std::min(target.max_cluster_blocks, kPortableClusterBlocks);
  }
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
