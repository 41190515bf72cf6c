// A compiled kernel on a device, ready to launch.
#pragma once

#include <string>
#include <vector>

#include "codegen/emit.hpp"
#include "driver/module.hpp"
#include "runtime/device.hpp"

namespace rowjit {

class LoadedKernel {
 public:
  LoadedKernel(const Kernel& kernel, const std::string& image, Device& device);

  // Enqueues the steps of the plan. The problem must be in the kernel's bucket.
  void launch(const Problem& problem, CUstream stream) const;

 private:
  Plan plan_;
  Device& device_;
  Module module_;
  std::vector<Entry> entries_;
  int resident_blocks_ = 0;
};

}  // namespace rowjit
