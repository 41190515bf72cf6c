// The arguments of a generated kernel, in the form that cuLaunchKernel takes.
#pragma once

#include <array>
#include <cstddef>

#include "ir/problem.hpp"
#include "schedule/grid.hpp"

namespace rowjit {

// Most of them point into the problem, which must outlive this.
class KernelArguments {
 public:
  KernelArguments(const Problem& problem, const Plan& plan, const Grid& grid, void* workspace);
  KernelArguments(const KernelArguments&) = delete;
  KernelArguments& operator=(const KernelArguments&) = delete;
  ~KernelArguments() = default;

  [[nodiscard]] void** pointers() { return pointers_.data(); }

 private:
  void* workspace_;
  SumSpace sums_;
  EarlySpace early_;
  RelaySpace relay_;
  std::array<float, kMaxSettings> floats_;
  std::array<void*, kMaxOperands + kMaxSettings + 6> pointers_;
};

}  // namespace rowjit
