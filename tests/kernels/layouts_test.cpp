#include <cmath>

#include "kernels/trial.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

Call strided(std::string_view op, DType dtype, const Dims& shape, int axis, const Dims& x_strides,
             const Dims& y_strides = {}) {
  Call call = planned(Op::builtin(op), dtype, shape, axis);
  call.bind("x", {nullptr, dtype, shape, x_strides});
  return call.bind("y", {nullptr, dtype, call.outputs().at(0).shape, y_strides});
}

}  // namespace

TEST_CASE("transposed, sliced, reversed and broadcast operands") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const std::int64_t n : {5, 200, 4104, 40001}) {
    const DType dtype = n % 2 == 0 ? DType::bf16 : DType::f32;
    for (const Dims& x :
         {Dims{1, 3}, Dims{n + 8, 1}, Dims{n + 1, 1}, Dims{0, 1}, Dims{1, 0}, Dims{-n, -1}}) {
      trials.push_back({.call = strided("softmax", dtype, {3, n}, -1, x)});
    }
    trials.push_back({.call = strided("softmax", dtype, {3, n}, -1, {}, {2 * n, 2})});
    trials.push_back({.call = strided("logsumexp", dtype, {2, 3, n}, -1, {n, 2 * n, 1}, {7, 2})});
    trials.push_back({.call = strided("log_softmax", dtype, {3, n}, -1, {2 * n, 2}, {2 * n, 2}),
                      .in_place = true});
  }
  check_trials(trials, *backend);
}

TEST_CASE("scans of short padded rows, in packs") {
  const auto backend = make_backend();
  const Op op =
      Op::parse("input x\noutput y = cumsum(x - mean(x)) + suffix_sum(x) + cumsum(x > 0)");
  std::vector<Trial> trials;
  for (const auto& [dtype, width] :
       {std::pair{DType::bf16, 8}, {DType::f16, 232}, {DType::f32, 100}}) {
    Call call = planned(op, dtype, {37, width});
    call.bind("x", {nullptr, dtype, {37, width}, {3 * width, 1}});
    append(trials, only(in_every_style({.call = call}, *backend), [](const Schedule& schedule) {
             return schedule.access == Access::direct;
           }));
  }
  check_trials(trials, *backend);
}

TEST_CASE("every axis of every rank") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  Dims shape;
  for (const std::int64_t size : {3, 2, 4, 1, 2, 3, 2, 8}) {
    shape.push_back(size);
    for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
      Call call =
          planned(Op::builtin(axis % 2 == 0 ? "softmax" : "logsumexp"), DType::f32, shape, axis);
      if (axis % 4 == 1) call.set("keepdim", true);
      trials.push_back({.call = call});
    }
  }
  trials.push_back({.call = strided("softmax", DType::f32, {2, 2, 2, 2, 2, 2, 2, 9}, -1,
                                    {11, 23, 47, 97, 197, 397, 797, 1})});
  check_trials(trials, *backend);
}

TEST_CASE("rows along one to five axes that cannot be merged") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  std::vector<std::int64_t> shape{24};
  std::vector<std::int64_t> strides{1};
  for (const std::int64_t size : {7, 3, 4, 2, 3}) {
    strides.insert(strides.begin(), strides.front() * shape.front() + 8);
    shape.insert(shape.begin(), size);
    const Call call = strided("softmax", DType::bf16, Dims(shape), -1, Dims(strides));
    CHECK(check_shapes(call).axes.count == std::ssize(shape) - 1);
    trials.push_back({.call = call});
  }
  check_trials(trials, *backend);
}

TEST_CASE("rows side by side, in every style") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [op, dtype, shape] : {std::tuple{"softmax", DType::bf16, Dims{2, 21, 136}},
                                         {"log_softmax", DType::f32, Dims{2, 301, 49}},
                                         {"logsumexp", DType::f16, Dims{2, 300, 40}},
                                         {"cumsum", DType::f32, Dims{1, 333, 20}}}) {
    const Values some_infinite = [](auto row, auto column) {
      return row % 5 == 1 && column < 200 + row ? -INFINITY : 4 * std::sin(row * 7 + column);
    };
    append(trials, in_every_style(
                       {.call = planned(Op::builtin(op), dtype, shape, 1), .values = some_infinite},
                       *backend));
  }
  trials.push_back(
      {.call = planned(Op::builtin("softmax"), DType::bf16, {1, 5000, 16}, 1), .in_place = true});
  trials.push_back({.call = planned(Op::builtin("softmax"), DType::f32, {3, 70001}, 0)});
  trials.push_back({.call = planned(Op::builtin("softmax"), DType::f32, {1, 70001, 2}, 1)});
  check_trials(trials, *backend);
}

TEST_CASE("many short rows of every width") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (std::int64_t width = 1; width < 128; width += backend->is_fast() || width < 13 ? 1 : 19) {
    trials.push_back({.call = planned(width % 3 == 0 ? "logsumexp" : "softmax", DType::bf16,
                                      {20011 / width, width}),
                      .as_many_rows = true});
  }
  const Op shifted =
      Op::parse("input x\ninput t per row\noutput y: f32 = cumsum(x) - t\noutput m = max(x)");
  append(trials, in_every_style({.call = planned(shifted, DType::f16, {1001, 6})}, *backend));
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
