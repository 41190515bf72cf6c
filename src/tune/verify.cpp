#include "tune/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "driver/memory.hpp"
#include "ir/interpreter.hpp"
#include "support/dtype.hpp"

namespace rowjit {
namespace {

// `first_row` is the number that messages give to row 0.
void verify_rows(const Problem& problem, const Accuracy& accuracy, std::int64_t first_row,
                 Verdict& verdict) {
  if (problem.has_nothing_to_write()) return;
  const Program& program = problem.program();
  const ErrorBound& bound = problem.signature.compute == DType::f64 ? accuracy.f64 : accuracy.f32;
  Interpreter interpreter(problem);
  for (std::int64_t row = 0; row < problem.rows; ++row) {
    interpreter.evaluate(row);
    for (std::size_t output = 0; output < program.outputs.size(); ++output) {
      const std::size_t operand = program.inputs.size() + output;
      const DType dtype = problem.signature.dtypes[operand];
      const std::byte* stored = problem.data[operand] + row * problem.row_bytes(operand);
      const std::vector<Number>& exact = interpreter.output(output);
      for (std::size_t column = 0; column < exact.size(); ++column) {
        const double actual = load_real(dtype, stored + column * size_of(dtype));
        const double share = share_of_allowed_error(actual, exact[column].real(), dtype, bound);
        ++verdict.values;
        verdict.worst = std::max(verdict.worst, share);
        if (share > 1 && verdict.passed()) {
          verdict.first_failure = fmt::format(
              "'{}' is {} in row {}, column {}, but the reference gives {}",
              program.outputs[output].name, actual, first_row + row, column, exact[column].real());
        }
      }
    }
  }
}

}  // namespace

double share_of_allowed_error(double actual, double exact, DType dtype, const ErrorBound& bound) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(exact) || std::isnan(actual)) {
    return std::isnan(exact) && std::isnan(actual) ? 0 : kWrong;
  }
  if (std::isinf(exact) || std::isinf(actual)) return actual == round_to(dtype, exact) ? 0 : kWrong;

  const double before_rounding = bound.relative * std::abs(exact) + bound.absolute;
  // The fast exponential flushes what is subnormal in f32, and bf16 has the same range.
  const bool may_flush = dtype == DType::f32 || dtype == DType::bf16;
  if (may_flush && actual == 0 && std::abs(exact) - before_rounding < smallest_normal(dtype)) {
    return 0;
  }
  const double unit = unit_in_last_place(dtype, exact);
  const double rounding = dtype == compute_type_of(dtype) ? 0 : unit / 2;
  return std::abs(actual - exact) / std::max(unit, before_rounding + rounding);
}

Verdict verify_on_host(const Problem& problem, const Accuracy& accuracy) {
  Verdict verdict;
  verify_rows(problem, accuracy, 0, verdict);
  return verdict;
}

Verdict verify_on_device(const Problem& problem, const Accuracy& accuracy,
                         std::int64_t max_values) {
  constexpr std::int64_t kMaxBatches = 8;
  const std::int64_t wanted =
      std::max<std::int64_t>(max_values / std::max<std::int64_t>(problem.width, 1), 2);
  const std::int64_t batches = wanted >= problem.rows ? 1 : std::min(wanted, kMaxBatches);

  Problem batch = problem;
  batch.rows = std::min(wanted, problem.rows) / batches;
  std::vector<std::vector<std::byte>> copies(problem.program().operand_count());
  Verdict verdict;
  for (std::int64_t index = 0; index < batches; ++index) {
    const std::int64_t first_row =
        (problem.rows - batch.rows) * index / std::max<std::int64_t>(batches - 1, 1);
    for (std::size_t i = 0; i < copies.size(); ++i) {
      copies[i].resize(batch.bytes(i));
      batch.data[i] = copies[i].data();
      copy_bytes(batch.data[i], problem.data[i] + first_row * problem.row_bytes(i), batch.bytes(i));
    }
    verify_rows(batch, accuracy, first_row, verdict);
  }
  return verdict;
}

}  // namespace rowjit
