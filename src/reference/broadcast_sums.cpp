#include "reference/broadcast_sums.hpp"

#include <cmath>

namespace rowjit {

BroadcastSums::BroadcastSums(const Problem& problem, std::size_t operand)
    : problem_(problem), operand_(operand) {
  for (std::byte* address : problem.addresses(operand)) sums_[address] = {};
}

void BroadcastSums::add_row(std::int64_t row, const Interpreter& values,
                            const ErrorBounds* bounds) {
  const Program& program = problem_.program();
  const NodeId term = program[program.outputs[operand_ - program.inputs.size()].node].slots[0];
  for (std::int64_t column = 0; column < problem_.row_length(operand_); ++column) {
    Sum& sum = sums_.at(problem_.address_of(operand_, row, column));
    const double value = values.at(term, column).real();
    sum.value += value;
    ++sum.terms;
    if (std::isfinite(value)) sum.magnitude += std::abs(value);
    if (bounds != nullptr) sum.error += bounds->error(term, column);
  }
}

std::vector<BroadcastSums> broadcast_sums_of(const Problem& problem) {
  std::vector<BroadcastSums> all;
  for (std::size_t i = 0; i < problem.program().operand_count(); ++i) {
    if (problem.program().is_broadcast_sum(i)) all.emplace_back(problem, i);
  }
  return all;
}

}  // namespace rowjit
