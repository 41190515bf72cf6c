// How far a kernel's results may be from the interpreter's, for any program: each node's own
// rounding, and what it makes of its operands' errors, followed through one row.
#pragma once

#include <vector>

#include "ir/interpreter.hpp"

namespace rowjit {

// By output, then by column, for the row that the interpreter last evaluated. A bound is infinite
// where the value is not determined in the compute type: after an overflow, or a comparison of
// values closer than their errors.
std::vector<std::vector<double>> error_bounds(const Problem& problem, const Interpreter& values);

}  // namespace rowjit
