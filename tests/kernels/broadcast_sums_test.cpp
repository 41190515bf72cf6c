#include <algorithm>

#include "kernels/trial.hpp"
#include "lower/launching.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

// The backward call of a norm whose scale and shift have these shapes.
Call modulated_backward(const Tensor& x, const Dims& scale, const Dims& shift,
                        const std::vector<int>& axes = {-1}) {
  static const Op op = Op::parse(R"(
      input x
      input scale
      input shift
      output y = x * rsqrt(mean(x * x) + 1) * scale + shift)");
  Call call(op.backward());
  call.along_axes(axes).bind("x", x).bind("dy", x).bind("dx", x);
  for (const auto& [name, shape] : {std::pair{"scale", scale}, {"shift", shift}}) {
    call.bind(name, {nullptr, x.dtype, shape});
    call.bind(std::string("d") + name, {nullptr, DType::f32, shape});
  }
  return call;
}

Tensor halves(const Dims& shape, const Dims& strides = {}) {
  return {nullptr, DType::bf16, shape, strides};
}

}  // namespace

TEST_CASE("a gradient is summed within each set of rows, in every style", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const Call& call : {modulated_backward(halves({3, 13, 1096}), {3, 1, 1096}, {1096}),
                           modulated_backward(halves({3, 40, 48}), {3, 40, 1}, {3, 1, 1}, {1})})
    append(trials, in_every_style({.call = call}, *backend));
  check_trials(trials, *backend);
}

TEST_CASE("a gradient is summed over some of the reduced axes, in every style", "[sanitize]") {
  const auto backend = make_backend();
  const Call call = modulated_backward(halves({5, 2, 3, 368}), {2, 3, 1}, {2, 1, 368}, {2, 3});
  check_trials(in_every_style({.call = call}, *backend), *backend);
}

TEST_CASE("broadcast gradients of other shapes and layouts") {
  const auto backend = make_backend();
  const std::int64_t many = backend->is_fast() ? 3000 : 70;
  const Tensor channels_last = halves({3, 32, 4, 50}, {6400, 4, 1, 128});
  std::vector<Trial> trials;
  for (const Call& call : {
           modulated_backward(halves({2, 3, 5, 77}), {1, 3, 5, 77}, {2, 1, 1, 77}),
           modulated_backward(halves({7, many, 24}), {7, 1, 24}, {7, 1, 24}),
           modulated_backward(halves({2, many, 24}), {many, 24}, {many, 1}),
           modulated_backward(halves({1, 6, 5, 49}), {6, 5, 1}, {6, 5, 1}, {2, 3}),
           modulated_backward(halves({1, 2, 3, 8 * many}), {2, 3, 1}, {3, 1}, {2, 3}),
           modulated_backward(halves({9, 32}, {1, 9}), {9, 1}, {32}),
           modulated_backward(channels_last, {32, 4, 1}, {32, 4, 1}, {2, 3}),
           modulated_backward({nullptr, DType::f64, {4, 3, 6, 2}}, {3, 6, 1}, {4, 1, 6, 1}, {2, 3}),
       }) {
    trials.push_back({.call = call});
    trials.push_back({.call = call, .is_general = true});
    trials.push_back({.call = call, .is_batch_invariant = true});
  }
  check_trials(trials, *backend);
}

TEST_CASE("the broadcast gradients of a call without elements are 0") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const Call& call : {modulated_backward(halves({3, 0, 16}), {3, 1, 16}, {3, 0, 1}),
                           modulated_backward(halves({2, 3, 4, 0}), {3, 4, 1}, {4, 1}, {2, 3}),
                           modulated_backward(halves({2, 3, 0}), {3, 1}, {3, 0})}) {
    REQUIRE(check_shapes(call).program().has_broadcast_sums);
    trials.push_back({.call = call});
  }
  check_trials(trials, *backend);
}

TEST_CASE("a broadcast gradient needs no workspace of the full size") {
  const auto backend = make_backend();
  for (const Call& call :
       {modulated_backward(halves({16, 4096, 1152}), {16, 1, 1152}, {16, 1, 1152}),
        modulated_backward(halves({8, 32, 10, 4096}), {32, 10, 1}, {32, 10, 1}, {2, 3})}) {
    const Problem problem = check_shapes(call);
    const Module module = kernel_of({.call = call}, *backend).module;
    const Target target = backend->target();
    const Geometry geometry(module, problem, target.most_resident_blocks(module.schedule.threads()),
                            target);
    CHECK(geometry.workspace_bytes() < problem.bytes(0) / 3);
  }
}

}  // namespace rowjit::test
