// The arguments of a generated kernel, in the form that cuLaunchKernel takes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/problem.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

class KernelArguments {
 public:
  KernelArguments(const Problem& problem, const Schedule& schedule, void* workspace);
  KernelArguments(const KernelArguments&) = delete;
  KernelArguments& operator=(const KernelArguments&) = delete;
  ~KernelArguments() = default;

  [[nodiscard]] void** pointers() { return pointers_.data(); }

 private:
  static constexpr std::size_t kMaxCount = kMaxOperands + kMaxSettings + 4;

  // A kernel takes as much of it as it has operands, and one for dense operands takes none.
  struct Layout {
    RowAxes axes;
    std::array<Strides, kMaxOperands> operands;
  };

  template <class T>
  void append(const T& value);

  Layout layout_;
  std::array<std::uint64_t, kMaxCount> words_{};
  std::array<void*, kMaxCount> pointers_{};
  std::size_t count_ = 0;
};

}  // namespace rowjit
