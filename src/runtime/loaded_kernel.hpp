// A compiled kernel on a device, ready to launch.
#pragma once

#include <string>
#include <vector>

#include "codegen/print.hpp"
#include "driver/library.hpp"
#include "runtime/device.hpp"
#include "support/workspace.hpp"

namespace rowjit {

class LoadedKernel {
 public:
  LoadedKernel(const Kernel& kernel, const std::string& image, Device& device);

  // Does for the current context what a first launch there would have to.
  void warm_up(CUstream stream, bool uses_pool) const;

  [[nodiscard]] std::size_t workspace_bytes(const Problem& problem) const;

  // Enqueues the module's launches. The problem must be in the kernel's bucket. With no workspace
  // given, any that it needs comes from the device's pool.
  void launch(const Problem& problem, CUstream stream, const Workspace& workspace = {}) const;

 private:
  Module module_;
  Device& device_;
  Library library_;
  std::vector<Entry> entries_;
  int resident_blocks_ = 0;
};

}  // namespace rowjit
