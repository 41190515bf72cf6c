// A module's sizes and arguments for one call. The launcher and the host twin share this, and it
// allocates nothing.
#pragma once

#include <array>
#include <cstddef>

#include "lower/module.hpp"

namespace rowjit {

class Geometry {
 public:
  // `resident_blocks` is how many blocks of the module's persistent launch the GPU runs at once.
  // Refuses a problem that is too large for one launch.
  Geometry(const Module& module, const Problem& problem, int resident_blocks, const Target& target);

  [[nodiscard]] const std::int64_t& operator[](std::size_t size) const { return sizes_[size]; }
  [[nodiscard]] std::uint32_t blocks(const Launch& launch) const {
    return static_cast<std::uint32_t>(sizes_[launch.blocks]);
  }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }

 private:
  SizeValues sizes_;
  std::size_t workspace_bytes_ = 0;
};

RowDivisors divisors_of(const Problem& problem);

// In the form that cuLaunchKernel takes. Most point into the problem and the geometry.
class KernelArguments {
 public:
  struct Buffer {
    std::byte* data;
    std::array<std::uint32_t, WorkspaceBuffer::kMostFields> fields;
  };

  KernelArguments(const Module& module, const Problem& problem, const Geometry& geometry,
                  void* workspace);
  KernelArguments(const KernelArguments&) = delete;
  KernelArguments& operator=(const KernelArguments&) = delete;
  ~KernelArguments() = default;

  [[nodiscard]] void** pointers(const Launch& launch) {
    stage_ = launch.stage;
    return pointers_.data();
  }

 private:
  static constexpr std::size_t kMostBuffers = 5;
  static constexpr std::size_t kMostOthers = 9;

  int stage_ = 0;
  RowDivisors divisors_;
  std::array<Buffer, kMostBuffers> buffers_;
  std::array<float, kMaxSettings> floats_;
  std::array<void*, 2 * kMaxOperands + kMaxSettings + kMostBuffers + kMostOthers> pointers_;
};

}  // namespace rowjit
