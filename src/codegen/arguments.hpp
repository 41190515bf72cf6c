// The arguments of a generated kernel, in the form that cuLaunchKernel takes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/problem.hpp"

namespace rowjit {

class KernelArguments {
 public:
  KernelArguments(const Problem& problem, void* workspace);
  KernelArguments(const KernelArguments&) = delete;
  KernelArguments& operator=(const KernelArguments&) = delete;
  ~KernelArguments() = default;

  [[nodiscard]] void** pointers() { return pointers_.data(); }

 private:
  static constexpr std::size_t kMaxCount = kMaxOperands + kMaxSettings + 3;

  template <class T>
  void append(const T& value);

  std::array<std::uint64_t, kMaxCount> words_{};
  std::array<void*, kMaxCount> pointers_{};
  std::size_t count_ = 0;
};

}  // namespace rowjit
