#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

Call planned_over(const Op& op, DType dtype, const Dims& shape, const std::vector<int>& axes,
                  const std::vector<std::string>& operands = {}) {
  return CallPattern{Call(op).along_axes(axes), dtype, {}, {}, operands}.at(shape);
}

}  // namespace

TEST_CASE("batch statistics, contiguous and channels-last, in every style", "[sanitize]") {
  const Op op = Op::parse(R"(
      input x
      d = x - mean(x)
      output variance = mean(d * d)
      output center = mean(x))");
  const auto backend = make_backend();
  const Dims shape{4, 16, 7, 9};
  // Channel c has c + 1 on either side of its mean.
  Trial trial{.call = planned_over(op, DType::f32, shape, {0, 2, 3}),
              .values = [](auto row, auto column) { return 5 + (row + 1) * (column % 2 * 2 - 1); },
              .inspect = equals({1, 4, 9, 16, 25})};
  std::vector<Trial> trials = in_every_style(trial, *backend);
  trial.call.bind("x", {nullptr, DType::f32, shape, {1008, 1, 144, 16}});
  append(trials, in_every_style(trial, *backend));
  const std::int64_t batch = backend->is_fast() ? 600 : 20;
  for (const Op& each : {op, op.backward()}) {
    trials.push_back({.call = planned_over(each, DType::bf16, {batch, 3, 32, 33}, {0, -2, -1})});
    trials.push_back(
        {.call = planned_over(each, DType::f32, shape, {0, 2, 3}), .is_general = true});
  }
  check_trials(trials, *backend);
}

TEST_CASE("group norm with a weight and a bias for each channel") {
  const Op op = Op::parse(R"(
      input x
      input weight
      input bias
      d = x - mean(x)
      output y = d * rsqrt(mean(d * d) + 1e-5) * weight + bias)");
  const auto backend = make_backend();
  const auto with_weights = [](Call call, const Dims& shape) {
    return call.bind("weight", {nullptr, DType::f32, shape})
        .bind("bias", {nullptr, DType::f32, shape});
  };
  std::vector<Trial> trials = in_every_style(
      {.call = with_weights(planned_over(op, DType::f32, {2, 3, 4, 70}, {2, 3}), {3, 4, 1})},
      *backend);
  append(trials, in_every_style({.call = with_weights(
                                     planned_over(op, DType::f32, {2, 70, 3, 4}, {1, 3}), {3, 4})},
                                *backend));
  trials.push_back({.call = planned_over(op.backward(), DType::f32, {2, 70, 3, 4}, {1, 3})});
  check_trials(trials, *backend);
}

TEST_CASE("columns, scans and sums across rows follow axes that are apart") {
  const Op op = Op::parse(R"(
      input x
      input w per column
      input t: i64 per row
      output y = cumsum(x * w) + where(col < t, x, 0) / width + row
      output best = argmax(x)
      output taken = take(x, minimum(t, 7)) + row_index
      output total: f32 = sum_rows(x))");
  const auto backend = make_backend();
  std::vector<Trial> trials =
      in_every_style({.call = planned_over(op, DType::f32, {5, 3, 41, 2}, {0, 2})}, *backend);
  trials.push_back({.call = planned_over(op, DType::f32, {2, 3, 2, 2, 3, 2, 2, 3}, {1, 3, 5, 7})});
  const Op norm = Op::builtin("layer_norm");
  for (const Op& each : {norm, norm.backward()}) {
    for (const std::vector<int>& axes : {std::vector{1}, {1, 3}})
      trials.push_back({.call = planned_over(each, DType::f32, {3, 9, 4, 8}, axes, {"weight"})});
  }
  trials.push_back({.call = planned_over(Op::builtin("cross_entropy"), DType::f32, {7, 9, 5},
                                         {0, 2}, {"weight"}),
                    .integer_scale = 1});
  trials.push_back(
      {.call = planned_over(Op::builtin("sample"), DType::f32, {7, 9, 5}, {0, 2}).set("top_k", 5)});
  trials.push_back(
      {.call = planned_over(Op::builtin("softmax_dropout"), DType::f32, {2, 7, 9, 5}, {1, 2})});
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
