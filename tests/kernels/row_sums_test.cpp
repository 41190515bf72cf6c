#include <algorithm>
#include <cmath>

#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

const Op& norm_gradients() {
  static const Op op = Op::parse(R"(
      input x
      input dy
      n = x * rsqrt(mean(x * x))
      output dx = dy - n * mean(dy * n)
      output dw: f32 = sum_rows(dy * n)
      output mean_square = sum_rows(mean(x * x)) / sum_rows(1))");
  return op;
}

}  // namespace

TEST_CASE("sums across rows beside an output for each element, in every style", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [shape, axis] :
       {std::pair{Dims{37, 1096}, 1}, {Dims{1301, 5}, 1}, {Dims{7, 40, 48}, 1}}) {
    append(trials, in_every_style({.call = planned(norm_gradients(), DType::bf16, shape, axis),
                                   .in_place = true},
                                  *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a block may take the same chunk of several rows that are only added up") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput y = 2 * x\noutput total: f32 = sum_rows(x)");
  std::vector<Trial> trials;
  for (const std::int64_t width : {1096, 1099}) {
    append(trials, only(in_every_style({.call = planned(op, DType::bf16, {77, width})}, *backend),
                        [](const Schedule& schedule) { return schedule.takes_chunks(); }));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a sum across rows counts each row once") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput n = sum_rows((x > 0) + col) - col * sum_rows(1)");
  std::vector<Trial> trials;
  for (const Dims& shape :
       {Dims{70001, 3}, Dims{0, 9}, Dims{1, 1}, Dims{515, 129},
        Dims{3, backend->is_fast() ? 140000 : 5000}, Dims{backend->is_fast() ? 9001 : 30, 4096}}) {
    const auto wanted = std::ceil(static_cast<double>(shape[0]) / 3);
    trials.push_back(
        {.call = planned(op, DType::f16, shape),
         .values = [](auto row, auto /*column*/) { return row % 3 == 0 ? 1 : -1; },
         .inspect = [=](const auto& n) { CHECK(std::ranges::count(n, wanted) == shape[1]); }});
  }
  check_trials(trials, *backend);
}

TEST_CASE("a single sum across rows, also of clusters and of rows with no columns") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input x
      input weight per row
      output loss: f32 = sum_rows(weight * log(sum(exp(x - max(x))))) / sum_rows(abs(weight)))");
  std::vector<Trial> trials =
      in_every_style({.call = planned(op, DType::f16, {11, 1096})}, *backend);
  CHECK(std::ranges::any_of(trials, [](const Trial& t) { return t.schedule->cluster_blocks > 1; }));
  trials.push_back(
      {.call = planned(Op::parse("input x\noutput y = sum_rows(sum(x) + 2)"), DType::f32, {9, 0}),
       .inspect = [](const auto& y) { CHECK(y == std::vector{18.0}); }});
  check_trials(trials, *backend);
}

TEST_CASE("a sum across rows goes to a strided output, and keeps a NaN to its column") {
  const auto backend = make_backend();
  Call call = planned(Op::parse("input x\noutput y = sum_rows(x)"), DType::f64, {2, 50, 3});
  check_trials(
      {{.call = call.bind("y", {nullptr, DType::f64, {3}, {-2}}),
        .values =
            [](auto row, auto column) {
              return row == 77 && column == 2 ? std::nan("") : double(row * column);
            },
        .inspect = [](const auto& y) { CHECK((y[0] == 0 && y[1] == 4950 && std::isnan(y[2]))); }}},
      *backend);
}

}  // namespace rowjit::test
