// Compiles generated source with NVRTC, and runs it on the GPU.
#pragma once

#include <map>

#include "driver/context.hpp"
#include "kernels/trial.hpp"
#include "runtime/loaded_kernel.hpp"

namespace rowjit::test {

class GpuBackend : public Backend {
 public:
  // With `ptx_arch`, kernels are compiled to PTX for that older GPU, and the driver does the rest.
  explicit GpuBackend(std::optional<int> ptx_arch = {}) : ptx_arch_(ptx_arch) {}

  [[nodiscard]] Target target() const override { return device_.target(); }
  [[nodiscard]] bool is_fast() const override { return true; }

  void compile(const std::vector<Kernel>& kernels) override;

  // Twice, which must give the same bits.
  void run(const Kernel& kernel, const Problem& problem, std::span<std::byte> memory) override;

 private:
  std::optional<int> ptx_arch_;
  ContextScope context_;
  Device device_{context_.device()};
  std::map<std::string, LoadedKernel> loaded_;
  DeviceBuffer buffer_;
};

}  // namespace rowjit::test
