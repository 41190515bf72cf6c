// Times the kernels of calls beside a copy kernel, and checks their results.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rowjit/engine.hpp"
#include "runtime/pipeline.hpp"
#include "tune/device_check.hpp"

namespace rowjit {

struct BenchResult {
  const Call* call = nullptr;
  std::string kernel;
  Schedule schedule;
  std::size_t bytes = 0;
  double seconds = 0;
  double plain_seconds = 0;  // Without dependent launch, which the copy does not use either.
  double copy_seconds = 0;
  Verdict verdict;

  [[nodiscard]] double share_of_copy_speed() const { return copy_seconds / seconds; }
};

// The calls' operands are bound, with no data. `report` gets each result as soon as it is measured.
void bench(const std::vector<Call>& calls, const EngineOptions& options,
           const std::function<void(const BenchResult&)>& report);

}  // namespace rowjit
