// How far a kernel's results may be from the interpreter's, for any program: each node's own
// rounding, and what it makes of its operands' errors.
#pragma once

#include <limits>
#include <vector>

#include "reference/interpreter.hpp"

namespace rowjit {

// Follows an interpreter. A bound is infinite where the value is not determined in the compute
// type: after an overflow, or a comparison of values closer than their errors.
class ErrorBounds {
 public:
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();

  ErrorBounds(const Problem& problem, const Interpreter& values);

  // After the interpreter's add_to_early_sums(), its evaluate(), and its evaluate_totals().
  void trace_early_sums();
  void trace_row();
  void trace_totals();

  // By column.
  [[nodiscard]] const std::vector<double>& output(std::size_t index) const {
    return errors_[program_.outputs[index].node];
  }

  [[nodiscard]] double error(NodeId id, std::int64_t column) const;

  // What a sum across rows adds to the errors of its terms, whose sizes come to `magnitude`.
  [[nodiscard]] double error_of_adding(std::int64_t terms, double magnitude) const;

 private:
  [[nodiscard]] double value(NodeId id, std::int64_t column) const;
  void trace(NodeId id);
  void settle_lone_extremes(NodeId id);
  void add_row(NodeId id);
  void finish_row_sum(NodeId id);
  [[nodiscard]] double rounded(double result, double error, double roundings) const;
  [[nodiscard]] double element_error(NodeId id, std::int64_t column) const;
  [[nodiscard]] double carried_error(const Node& node, std::int64_t column, double result) const;
  [[nodiscard]] double cutoff_error(NodeId id) const;
  [[nodiscard]] std::vector<double> top_k_errors(NodeId id) const;
  [[nodiscard]] std::vector<double> scatter_errors(NodeId id) const;
  [[nodiscard]] double gather_error(const Node& node, std::int64_t pick) const;
  [[nodiscard]] std::vector<double> fold_errors(NodeId id, std::int64_t first,
                                                std::int64_t columns) const;

  const Program& program_;
  std::int64_t width_;
  std::int64_t rows_;
  std::int64_t early_rows_ = 0;  // Traced so far.
  const Interpreter& values_;
  DType compute_;
  double rounding_;
  double tiny_;
  double huge_;
  std::vector<std::vector<double>> errors_;
  std::vector<std::vector<double>> magnitudes_;  // Of the terms of each sum across rows.
};

}  // namespace rowjit
