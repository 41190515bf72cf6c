// Writes the statements that move operands between memory and a kernel's threads.
#pragma once

#include <set>
#include <string>

#include "codegen/code.hpp"
#include "codegen/values.hpp"
#include "schedule/plan.hpp"

namespace rowjit {

// With dependent launch, what must come before a kernel's first access to memory.
void wait_for_inputs(const Schedule& schedule, Code& code);

class TransferWriter {
 public:
  TransferWriter(const Signature& signature, const Bucket& bucket, const Schedule& schedule,
                 ValueWriter& values, Code& code);

  // What is the same along the row, and then, as their limits may depend on that, the others.
  void load_row_inputs();
  void load_tile(const std::set<std::size_t>& inputs);

  // Keeps the tile's loads ahead of the first use of any.
  void issue_loads();

  // While a block that takes tile after tile works on one, the next comes into the L2 cache.
  void prefetch_next_tile(const std::set<std::size_t>& inputs);

  // Before a pass that computes again what an earlier one did.
  void forget_inputs();

  void declare_outputs();
  void store_for_row(std::size_t operand, const std::string& value);

  void next_turn();

  // Only a staged tile has anything left to store after its last pass.
  void store_outputs();

 private:
  [[nodiscard]] std::string row_of(std::size_t operand) const;
  [[nodiscard]] std::string place_of(std::size_t operand) const;
  [[nodiscard]] std::string end_of(const std::set<NodeId>& limits);
  void declare(std::size_t operand, const std::string& end = "");

  const Signature& signature_;
  const Program& program_;
  const Bucket& bucket_;
  const Schedule& schedule_;
  ValueWriter& values_;
  Code& code_;
  std::set<std::size_t> declared_;
};

}  // namespace rowjit
