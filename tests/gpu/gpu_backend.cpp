#include "gpu/gpu_backend.hpp"

#include <cstring>

#include "runtime/pipeline.hpp"
#include "support/parallel.hpp"

namespace rowjit::test {

std::unique_ptr<Backend> make_backend() {
  require_gpu();
  return std::make_unique<GpuBackend>();
}

void GpuBackend::compile(const std::vector<Kernel>& kernels) {
  std::vector<std::string> images(kernels.size());
  parallel_for(kernels.size(), [&](std::size_t i) {
    CompileRequest request = compile_request(kernels[i], target());
    request.arch = ptx_arch_.value_or(request.arch);
    const Compiled compiled = rowjit::compile(request);
    images[i] = ptx_arch_ ? compiled.ptx : compiled.cubin;
  });
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    loaded_.try_emplace(kernels[i].name, kernels[i], images[i], device_);
  }
}

void GpuBackend::run(const Kernel& kernel, const Problem& problem, std::span<std::byte> memory) {
  if (buffer_.size() < memory.size()) buffer_ = DeviceBuffer(2 * memory.size());
  Problem on_device = problem;
  for (std::size_t i = 0; i < problem.program().operand_count(); ++i) {
    on_device.data[i] = buffer_.data() + (problem.data[i] - memory.data());
  }
  std::vector<std::byte> first(memory.size());
  for (std::byte* result : {first.data(), memory.data()}) {
    copy_bytes(buffer_.data(), memory.data(), memory.size());
    loaded_.at(kernel.name).launch(on_device, nullptr);
    copy_bytes(result, buffer_.data(), memory.size());
  }
  CHECK(std::memcmp(first.data(), memory.data(), memory.size()) == 0);
}

}  // namespace rowjit::test
