// The error bounds of the nodes that make picks, and that go between them and the columns.
#include <algorithm>
#include <cmath>

#include "reference/error_bounds.hpp"

namespace rowjit {

// A pick is determined if no other element can change places with it. Two exact ones cannot.
std::vector<double> ErrorBounds::top_k_errors(NodeId id) const {
  const NodeId term = program_[id].slots[0];
  std::vector<double> errors(errors_[id].size());
  if (std::ranges::all_of(errors_[term], [](double each) { return each == 0; })) return errors;
  for (std::int64_t pick = 0; pick < std::ssize(errors); ++pick) {
    const std::int64_t own = values_.at(id, pick).integer();
    for (std::int64_t other = 0; other < width_ && errors[pick] == 0; ++other) {
      const double slack = error(term, own) + error(term, other);
      if (other == own || slack == 0) continue;
      const double a = value(term, own);
      const double b = value(term, other);
      if (std::isinf(slack) || a == b || std::abs(a - b) <= slack) errors[pick] = kUnbounded;
    }
  }
  return errors;
}

std::vector<double> ErrorBounds::scatter_errors(NodeId id) const {
  const auto [term, columns, unused] = program_[id].slots;
  std::vector<double> errors(width_);
  std::vector<double> magnitudes(width_);
  for (std::int64_t pick = 0; pick < std::ssize(errors_[columns]); ++pick) {
    if (error(columns, pick) > 0) return std::vector(errors.size(), kUnbounded);
    const std::int64_t column = values_.at(columns, pick).integer();
    if (column < 0 || column >= width_) continue;
    const bool adds = magnitudes[column] > 0 && program_[id].type == Type::real;
    if (std::isfinite(value(term, pick))) magnitudes[column] += std::abs(value(term, pick));
    errors[column] = rounded(magnitudes[column], errors[column] + error(term, pick), adds ? 1 : 0);
  }
  return errors;
}

double ErrorBounds::gather_error(const Node& node, std::int64_t pick) const {
  if (error(node.slots[1], pick) > 0) return kUnbounded;
  const std::int64_t column = values_.at(node.slots[1], pick).integer();
  return column >= 0 && column < width_ ? error(node.slots[0], column) : 0;
}

}  // namespace rowjit
