// The reference for an output that is a broadcast sum: each of its elements adds up the terms whose
// rows and columns have its address.
#pragma once

#include <map>

#include "reference/error_bounds.hpp"

namespace rowjit {

class BroadcastSums {
 public:
  struct Sum {
    long double value = 0;
    double error = 0;  // Of its terms.
    double magnitude = 0;
    std::int64_t terms = 0;
  };

  BroadcastSums(const Problem& problem, std::size_t operand);

  // The row that the interpreter has just evaluated, and that `bounds` has traced if it is given.
  void add_row(std::int64_t row, const Interpreter& values, const ErrorBounds* bounds = nullptr);

  [[nodiscard]] std::size_t operand() const { return operand_; }
  [[nodiscard]] const std::map<std::byte*, Sum>& by_address() const { return sums_; }

 private:
  const Problem& problem_;
  std::size_t operand_;
  std::map<std::byte*, Sum> sums_;
};

// One for each such output.
std::vector<BroadcastSums> broadcast_sums_of(const Problem& problem);

}  // namespace rowjit
