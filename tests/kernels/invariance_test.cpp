#include <cmath>

#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

// How many of several batches, places and layouts give one row other bits than the first does.
int count_differences(const Op& op, DType dtype, const std::vector<std::int64_t>& widths,
                      bool is_batch_invariant, Backend& backend) {
  int differences = 0;
  std::vector<double> first;
  std::vector<Trial> trials;
  for (const std::int64_t width : widths) {
    const auto add = [&](std::int64_t rows, std::int64_t place, const Dims& strides, int shift) {
      Call call = planned(op, dtype, {rows, width});
      call.bind("x", {nullptr, dtype, {rows, width}, strides});
      const auto values = [=](std::int64_t row, std::int64_t column) {
        return 3 * std::sin(1.7 * double(column) + double(row - place));
      };
      const auto inspect = [&, rows, place, width](const std::vector<double>& y) {
        const std::vector<double> row(y.begin() + place * width, y.begin() + (place + 1) * width);
        if (rows == 1) first = row;
        if (row != first) ++differences;
      };
      trials.push_back({.call = call,
                        .is_batch_invariant = is_batch_invariant,
                        .values = values,
                        .shifts = {shift},
                        .inspect = inspect});
    };
    add(1, 0, {}, 0);
    add(3, 2, {}, 1);
    add(2, 1, {width + 16, 1}, 0);
    add(2, 0, {width + 3, 1}, 0);
    add(2, 1, {2 * width, 2}, 0);
    if (width < (backend.is_fast() ? 200000 : 2000)) add(17, 5, {1, 17}, 0);
    if (backend.is_fast()) add(3000000 / width + 2, 3000000 / width, {}, 0);
  }
  check_trials(trials, backend);
  return differences;
}

// The twin takes the narrow rows alone.
void check_invariance(const Op& op, DType dtype) {
  const auto backend = make_backend();
  std::vector<std::int64_t> widths{197};
  if (backend->is_fast()) widths.insert(widths.end(), {2, 64, 4096, 50257, 128256, 1000000});
  CHECK(count_differences(op, dtype, widths, true, *backend) == 0);
}

}  // namespace

TEST_CASE("a batch-invariant row has the same bits in any batch, place and layout") {
  const auto backend = make_backend();
  const Op softmax = Op::builtin("softmax");
  CHECK(count_differences(softmax, DType::f32, {1000}, false, *backend) > 0);
  CHECK(count_differences(softmax, DType::f32, {7, 24, 1000, 4097, 32768}, true, *backend) == 0);
  CHECK(count_differences(Op::builtin("cumsum"), DType::f32, {100}, true, *backend) == 0);
}

TEST_CASE("batch invariance of sums over groups") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput y = x / sum(abs(x), group=32)");
  CHECK(count_differences(op, DType::f32, {200, 201}, true, *backend) == 0);
}

TEST_CASE("batch invariance in bf16", "[slow]") {
  check_invariance(Op::builtin("softmax"), DType::bf16);
}

TEST_CASE("batch invariance from f16 to f32", "[slow]") {
  check_invariance(Op::parse("input x\noutput y: f32 = normalize(exp(x - max(x)))"), DType::f16);
}

TEST_CASE("batch invariance of a scan in f64", "[slow]") {
  check_invariance(Op::builtin("cumsum"), DType::f64);
}

}  // namespace rowjit::test
