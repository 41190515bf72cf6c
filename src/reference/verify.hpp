// Checks results against the reference interpreter.
#pragma once

#include <cstdint>
#include <string>

#include "ir/problem.hpp"
#include "reference/accuracy.hpp"

namespace rowjit {

struct Verdict {
  std::int64_t values = 0;     // How many were compared.
  std::int64_t unbounded = 0;  // How many more have no error bound, so that any value passes.
  double worst = 0;            // The largest error, as a share of what is allowed.
  std::string first_failure;   // Empty if there was none.

  [[nodiscard]] bool passed() const { return first_failure.empty(); }
};

// Some columns of some rows.
struct Patch {
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t first_column = 0;
  std::int64_t columns = 0;
};

// The error of a stored result as a share of what is allowed: it is right up to 1.
double share_of_allowed_error(double actual, double exact, DType dtype, const ErrorBound& bound);

// Every row of a problem in host memory, whose outputs hold the results.
Verdict verify_on_host(const Problem& problem, const Accuracy& accuracy);

// The same for a part of it. The verdict gains what is found.
void verify_rows(const Problem& problem, const Accuracy& accuracy, const Patch& patch,
                 Verdict& verdict);

}  // namespace rowjit
