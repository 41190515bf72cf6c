#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/trial.hpp"
#include "support/dtype.hpp"

namespace rowjit::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t kWidth = 1096;  // Every strategy can take it.

// Rows that start with these values, and go on with -inf.
const std::vector<std::vector<double>>& padded_rows() {
  static const std::vector<std::vector<double>> rows{{100, -100, 50, -50, 200, -200},
                                                     {1e-10, 1e10, 0, -1e10, 1e-5},
                                                     {1e8, 1e8},
                                                     {},
                                                     {kInf, 0},
                                                     {1, kNaN, 2},
                                                     {0, -10, -12, -14, -16, -80}};
  return rows;
}

// After them: a row at the lowest finite value, one that ends in NaN, one in inf, and a plain one.
constexpr std::int64_t kHardRows = 11;

Values hard_rows(DType dtype) {
  return [dtype](std::int64_t row, std::int64_t column) {
    if (row < std::ssize(padded_rows())) {
      const std::vector<double>& start = padded_rows()[row];
      return column < std::ssize(start) ? start[column] : -kInf;
    }
    if (row == 7) return -largest_finite(dtype);
    if (row == 8 && column == kWidth - 1) return -kNaN;
    if (row == 9 && column == kWidth - 1) return kInf;
    return std::cos(column);
  };
}

bool is_near(double value, double wanted) { return std::abs(value - wanted) < 1e-6; }

void inspect_softmax(const std::vector<double>& y) {
  const auto row = [&](std::int64_t index) { return std::span(y).subspan(index * kWidth, kWidth); };
  const auto is_nan = [](double value) { return std::isnan(value); };
  CHECK(row(0)[4] == 1);
  CHECK(std::ranges::count_if(row(0), [](double value) { return value < 1e-43; }) == kWidth - 1);
  CHECK(row(1)[1] == 1);
  CHECK(std::ranges::count(row(1), 0) == kWidth - 1);
  CHECK(std::ranges::count(row(2), 0.5) == 2);
  for (const int index : {3, 4, 5, 8, 9}) CHECK(std::ranges::all_of(row(index), is_nan));
  CHECK(std::ranges::all_of(row(7), [](double value) { return is_near(value * kWidth, 1); }));
  CHECK(std::ranges::none_of(row(10), is_nan));
}

void inspect_log_softmax(const std::vector<double>& y) {
  CHECK(is_near(y[2 * kWidth], -0.693147));
  CHECK(is_near(y[2 * kWidth + 1], -0.693147));
  CHECK(y[2 * kWidth + 2] == -kInf);
}

void inspect_logsumexp(const std::vector<double>& y) {
  CHECK(y[3] == -kInf);
  CHECK(y[4] == kInf);
  CHECK(std::isnan(y[5]));
  CHECK(std::isnan(y[8]));
  CHECK(y[9] == kInf);
}

void check_hard_rows(std::string_view op, void (*inspect_f32)(const std::vector<double>&)) {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const DType dtype : kFloatDTypes) {
    Trial trial{.call = planned(op, dtype, {kHardRows, kWidth}), .values = hard_rows(dtype)};
    if (dtype == DType::f32) trial.inspect = inspect_f32;
    append(trials, in_every_style(trial, *backend));
  }
  check_trials(trials, *backend);
}

}  // namespace

TEST_CASE("softmax of extreme values") { check_hard_rows("softmax", inspect_softmax); }
TEST_CASE("log_softmax of extreme values") { check_hard_rows("log_softmax", inspect_log_softmax); }
TEST_CASE("logsumexp of extreme values") { check_hard_rows("logsumexp", inspect_logsumexp); }

TEST_CASE("a long row that is -inf but for two zeros, first or last") {
  const auto backend = make_backend();
  constexpr std::int64_t kLong = 131072;
  const Values values = [](std::int64_t row, std::int64_t column) {
    return (row == 0 ? column < 2 : column >= kLong - 2) ? 0 : -kInf;
  };
  const auto halves = [](const std::vector<double>& y) {
    CHECK((y[0] == 0.5 && y[1] == 0.5 && y.back() == 0.5 && y[y.size() - 2] == 0.5));
    CHECK(std::ranges::count(y, 0) == 2 * kLong - 4);
  };
  const auto logs = [](const std::vector<double>& y) {
    CHECK((is_near(y[0], 0.693147) && is_near(y[1], 0.693147)));
  };
  std::vector<Trial> trials;
  for (const Target& target : {backend->target(), target_named("sm_75")}) {
    trials.push_back({.call = planned("softmax", DType::f32, {2, kLong}),
                      .target = target,
                      .values = values,
                      .inspect = halves});
    trials.push_back({.call = planned("logsumexp", DType::f32, {2, kLong}),
                      .target = target,
                      .values = values,
                      .inspect = logs});
  }
  check_trials(trials, *backend);
}

TEST_CASE("f16 results below the smallest normal do not flush") {
  const auto backend = make_backend();
  const Trial trial{.call = planned("softmax", DType::f16, {1, kWidth}),
                    .values = [](auto /*row*/, auto column) { return column == 0 ? 0 : -14; },
                    .inspect = [](const auto& y) { CHECK(y.back() == 14 * 0x1p-24); }};
  check_trials(in_every_style(trial, *backend), *backend);
}

TEST_CASE("rows of no elements and of one") {
  const auto backend = make_backend();
  const auto all_are = [](double wanted) {
    return [wanted](const auto& y) { CHECK(y == std::vector(y.size(), wanted)); };
  };
  check_trials({{.call = planned("logsumexp", DType::f32, {3, 0}), .inspect = all_are(-kInf)},
                {.call = planned("softmax", DType::f32, {}), .inspect = all_are(1)},
                {.call = planned("log_softmax", DType::f32, {}).along(0), .inspect = all_are(0)}},
               *backend);
}

}  // namespace rowjit::test
