#include <cmath>

#include "bench/builtin_patterns.hpp"
#include "kernels/shard_trial.hpp"

namespace rowjit::test {
namespace {

// It gives the number of gathers.
int check_shards(const Trial& trial, const std::vector<std::int64_t>& sizes,
                 Backend* backend = nullptr) {
  const ShardOutcome outcome = run_in_shards(trial, sizes, backend);
  INFO(trial.call.op().name() << " in " << sizes.size() << " shards: " << outcome.fault);
  CHECK(outcome.fault.empty());
  CHECK(outcome.checked_values > 0);
  return outcome.gathers;
}

// In turn: a first shard that is all -inf, equal values, a NaN in the last shard, and all -inf.
double hard_row(std::int64_t row, std::int64_t column) {
  const double ordinary = std::sin(double(column));
  const std::array values{column < 40 ? -INFINITY : ordinary, double(column % 3),
                          column == 70 ? NAN : ordinary, -double{INFINITY}, ordinary};
  return values.at(row % values.size());
}

}  // namespace

TEST_CASE("every op gives in shards what it gives whole, and so does its gradient") {
  const auto backend = make_backend();
  Backend* const kernels = backend->is_fast() ? backend.get() : nullptr;
  for (CallPattern pattern : builtin_patterns(/*with_backward=*/true)) {
    const OpDefinition& own = pattern.call.op().definition();
    const OpDefinition& forward = own.forward != nullptr ? *own.forward : own;
    if (std::ranges::any_of(forward.inputs, &Operand::is_leading)) continue;
    for (const Operand& input : forward.inputs) {
      if (!input.second_input.empty()) pattern.operands.push_back(input.second_input);
    }
    const Trial trial{.call = pattern.at({5, 72}), .scale = 1, .integer_scale = 1};
    check_shards(trial, {2, 0, 38, 32}, kernels);
  }
}

TEST_CASE("shards may be empty, narrower than k or all -inf", "[sanitize]") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input x
      input at: i64 per row
      input w per column
      best = top_k(x, 4)
      output indices = best
      output values = take(x, best)
      output next = take(x, best + 1)
      output place = argmax(x)
      output chosen = take(x, at) * take(w, at)
      output y = softmax(x) + scatter(1, best) + cumsum(w))");
  const Trial trial{.call = planned(op, DType::f32, {5, 72}), .values = hard_row};
  CHECK(check_shards(trial, {1, 0, 39, 32}, backend.get()) == 2);
  const Trial entropy{.call = planned("token_logprobs", DType::bf16, {5, 72}), .values = hard_row};
  CHECK(check_shards(entropy, {40, 0, 32}, backend.get()) == 1);
  Trial smoothed{.call = planned("cross_entropy", DType::f32, {5, 72}),
                 .values = hard_row,
                 .integer_scale = 1};
  smoothed.call.set("label_smoothing", 0.25)
      .set("reduction", "none")
      .bind("loss", {nullptr, DType::f32, {5}});
  CHECK(check_shards(smoothed, {40, 0, 32}, backend.get()) == 1);
}

TEST_CASE("a shard draws the numbers of its own elements") {
  const auto backend = make_backend();
  for (const int axis : {0, 1}) {
    Trial trial{.call = planned(Op::builtin("softmax_dropout"), DType::f32, {70, 70}, axis)};
    trial.call.set("seed", 7).set("offset", 3);
    CHECK(check_shards(trial, {32, 3, 35}, backend.get()) == 1);
  }
  const Op groups = Op::builtin("rms_norm_quantize");
  const CallPattern pattern{Call(groups).set("group", 8), DType::f32};
  CHECK(check_shards({.call = pattern.at({3, 70})}, {16, 40, 14}) == 1);
  check_bad_input(
      [&] {
        run_in_shards({.call = pattern.at({3, 70})}, {20, 50});
      },
      {"a group of 8 columns cannot be cut", "column 20"});
}

}  // namespace rowjit::test
