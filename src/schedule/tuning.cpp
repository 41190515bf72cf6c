#include "schedule/tuning.hpp"

#include <fmt/core.h>

#include "support/text.hpp"

namespace rowjit {

std::string to_string(const GpuKind& gpu) {
  const std::string facts = fmt::format("sm_{}, {} SMs", gpu.arch, gpu.sm_count);
  return gpu.name.empty() ? facts : fmt::format("{} ({})", printable(gpu.name), facts);
}

}  // namespace rowjit
