// Compiles generated source with the host's C++ compiler, and runs it on the twin.
#pragma once

#include <map>

#include "host/twin.hpp"
#include "kernels/trial.hpp"

namespace rowjit::test {

class TwinBackend : public Backend {
 public:
  // `tamper` edits each kernel's source, for tests of the twin itself.
  explicit TwinBackend(std::function<std::string(std::string)> tamper = {})
      : tamper_(std::move(tamper)) {}

  [[nodiscard]] Target target() const override { return target_named("sm_90"); }
  [[nodiscard]] bool is_fast() const override { return false; }

  void compile(const std::vector<Kernel>& kernels) override;

  // In forward and in reverse order, which must give the same bits.
  void run(const Kernel& kernel, const Problem& problem, std::span<std::byte> memory) override;

  // If set, only so many columns of each row of the first input may be read.
  std::function<std::size_t(std::int64_t row)> readable_columns;

 private:
  void run_in_order(const Kernel& kernel, const Problem& problem, twin::Order order) const;

  std::function<std::string(std::string)> tamper_;
  std::map<std::string, twin::Entry> entries_;
};

}  // namespace rowjit::test
