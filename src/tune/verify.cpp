#include "tune/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "driver/memory.hpp"
#include "ir/error_bounds.hpp"
#include "support/dtype.hpp"

namespace rowjit {
namespace {

// Some columns of some rows.
struct Patch {
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t first_column = 0;
  std::int64_t columns = 0;
};

double share_of_error(Number actual, Number exact, DType dtype, const ErrorBound& bound) {
  if (is_float(dtype)) return share_of_allowed_error(actual.real(), exact.real(), dtype, bound);
  std::int64_t stored = 0;
  store_number(dtype, &stored, exact);
  return actual == load_number(dtype, &stored) ? 0 : std::numeric_limits<double>::infinity();
}

std::string text_of(Number value, DType dtype) {
  return is_float(dtype) ? fmt::format("{}", value.real()) : std::to_string(value.integer());
}

class Verifier {
 public:
  Verifier(const Problem& problem, const Accuracy& accuracy, const Patch& patch, Verdict& verdict)
      : problem_(problem),
        accuracy_(accuracy),
        patch_(patch),
        verdict_(verdict),
        interpreter_(problem, patch.first_column, patch.columns),
        bounds_(problem, interpreter_) {}

  void run() {
    for (std::int64_t row = 0; row < problem_.rows && !problem_.program().early_sums.empty();
         ++row) {
      interpreter_.add_to_early_sums(row);
      if (!accuracy_) bounds_.trace_early_sums();
    }
    for (std::int64_t row = patch_.first_row; row < patch_.first_row + patch_.rows; ++row) {
      interpreter_.evaluate(row);
      if (!accuracy_) bounds_.trace_row();
      compare_outputs(row, true);
    }
    if (patch_.rows < problem_.rows) return;
    interpreter_.evaluate_totals();
    if (!accuracy_) bounds_.trace_totals();
    compare_outputs(0, false);
  }

 private:
  void compare_outputs(std::int64_t row, bool of_rows) {
    const Program& program = problem_.program();
    for (std::size_t output = 0; output < program.outputs.size(); ++output) {
      if (has_rows(program.outputs[output].extent) == of_rows) compare(output, row);
    }
  }

  void compare(std::size_t output, std::int64_t row) {
    const std::size_t operand = problem_.program().inputs.size() + output;
    const DType dtype = problem_.signature.dtypes[operand];
    const std::vector<Number>& exact = interpreter_.output(output);
    ErrorBound bound;
    if (accuracy_)
      bound = problem_.signature.compute == DType::f64 ? accuracy_->f64 : accuracy_->f32;
    for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
      if (!accuracy_) bound.absolute = bounds_.output(output)[i];
      if (std::isinf(bound.absolute)) {
        ++verdict_.unbounded;
        continue;
      }
      const std::int64_t column = patch_.first_column + i;
      const Number actual = load_number(dtype, problem_.address_of(operand, row, column));
      const double share = share_of_error(actual, exact[i], dtype, bound);
      ++verdict_.values;
      verdict_.worst = std::max(verdict_.worst, share);
      if (!(share <= 1) && verdict_.passed()) {
        verdict_.first_failure =
            fmt::format("'{}' is {} in row {}, column {}, but the reference gives {}",
                        problem_.program().operand_name(operand), text_of(actual, dtype), row,
                        column, text_of(exact[i], dtype));
      }
    }
  }

  const Problem& problem_;
  const Accuracy& accuracy_;
  Patch patch_;
  Verdict& verdict_;
  Interpreter interpreter_;
  ErrorBounds bounds_;
};

void verify_rows(const Problem& problem, const Accuracy& accuracy, const Patch& patch,
                 Verdict& verdict) {
  if (!problem.has_nothing_to_write()) Verifier(problem, accuracy, patch, verdict).run();
}

// Copies the memory between the lowest and the highest element of a patch, and points the operand
// at the copy. What early sums and look-ups may read beyond the patch is copied whole.
std::vector<std::byte> download(Problem& problem, std::size_t operand, const Patch& patch) {
  if (problem.bytes(operand) == 0) return {};
  const auto [offset, bytes] = problem.span(operand);
  std::byte* lowest = problem.data[operand] + offset;
  std::byte* highest = lowest + bytes - size_of(problem.signature.dtypes[operand]);
  const Program& program = problem.program();
  if ((program.is_tiled(operand) ||
       (program.extent(operand) == Extent::row && program.early_sums.empty())) &&
      problem.axes.outer_column_axes == 0) {
    std::swap(lowest, highest);
    for (std::int64_t row = patch.first_row; row < patch.first_row + patch.rows; ++row) {
      for (const std::int64_t column :
           {patch.first_column, patch.first_column + patch.columns - 1}) {
        lowest = std::min(lowest, problem.address_of(operand, row, column));
        highest = std::max(highest, problem.address_of(operand, row, column));
      }
    }
  }
  std::vector<std::byte> copy(highest - lowest + size_of(problem.signature.dtypes[operand]));
  copy_bytes(copy.data(), lowest, copy.size());
  problem.data[operand] = copy.data() - (lowest - problem.data[operand]);
  return copy;
}

}  // namespace

double share_of_allowed_error(double actual, double exact, DType dtype, const ErrorBound& bound) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(exact) || std::isnan(actual)) {
    return std::isnan(exact) && std::isnan(actual) ? 0 : kWrong;
  }
  if (std::isinf(exact)) return actual == exact ? 0 : kWrong;
  const double before_rounding = bound.relative * std::abs(exact) + bound.absolute;
  if (std::isinf(actual)) {
    return actual == round_to(dtype, exact + std::copysign(before_rounding, actual)) ? 0 : kWrong;
  }
  // The fast exponential flushes what is subnormal in f32, and bf16 has the same range.
  const bool may_flush = dtype == DType::f32 || dtype == DType::bf16;
  if (may_flush && actual == 0 && std::abs(exact) - before_rounding < smallest_normal(dtype)) {
    return 0;
  }
  const double unit = unit_in_last_place(dtype, exact);
  const double rounding =
      dtype == compute_type_of(dtype)
          ? 0
          : unit_in_last_place(dtype, std::max(std::abs(actual), std::abs(exact))) / 2;
  return std::abs(actual - exact) / std::max(unit, before_rounding + rounding);
}

Verdict verify_on_host(const Problem& problem, const Accuracy& accuracy) {
  Verdict verdict;
  verify_rows(problem, accuracy, {0, problem.rows, 0, problem.width}, verdict);
  return verdict;
}

Verdict verify_on_device(const Problem& problem, const Accuracy& accuracy,
                         std::int64_t max_values) {
  constexpr std::int64_t kMaxBatches = 8;
  const std::int64_t wanted =
      std::max<std::int64_t>(max_values / std::max<std::int64_t>(problem.width, 1), 2);
  // Where no column depends on another, a long row can be sampled too.
  const bool cuts_rows = problem.width > max_values && problem.program().is_elementwise;
  const std::int64_t batches =
      cuts_rows ? kMaxBatches : (wanted >= problem.rows ? 1 : std::min(wanted, kMaxBatches));
  Patch patch{
      .rows = wanted >= problem.rows ? problem.rows : std::max<std::int64_t>(wanted / batches, 1),
      .columns = cuts_rows ? max_values / batches : problem.width};
  Verdict verdict;
  for (std::int64_t index = 0; index < batches; ++index) {
    const std::int64_t gaps = std::max<std::int64_t>(batches - 1, 1);
    patch.first_row = (problem.rows - patch.rows) * index / gaps;
    patch.first_column = (problem.width - patch.columns) * index / gaps;
    Problem batch = problem;
    std::vector<std::vector<std::byte>> copies(problem.program().operand_count());
    for (std::size_t i = 0; i < copies.size(); ++i) copies[i] = download(batch, i, patch);
    verify_rows(batch, accuracy, patch, verdict);
  }
  return verdict;
}

}  // namespace rowjit
