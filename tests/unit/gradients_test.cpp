// Gradients against central differences, both on the float64 interpreter.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "common/test.hpp"
#include "ops/check.hpp"
#include "support/dtype.hpp"
#include "support/shape.hpp"

namespace rowjit::test {
namespace {

using Names = std::vector<std::string>;

// Tensors of f64, i64 or bool by name, each with eight bytes for an element.
class Tensors {
 public:
  void add_random(const std::string& name, DType dtype, const Dims& shape) {
    std::vector<double>& memory = values[name];
    memory.resize(element_count(shape));
    views_[name] = {memory.data(), is_float(dtype) ? DType::f64 : dtype, shape};
    for (std::size_t i = 0; i < memory.size(); ++i) {
      if (is_float(dtype)) {
        memory[i] = std::normal_distribution()(generator_);
      } else {
        store_integer(dtype, reinterpret_cast<std::byte*>(memory.data()) + i * size_of(dtype),
                      static_cast<std::int64_t>(generator_() % 3));
      }
    }
  }

  void bind(Call& call, const std::string& name) const { call.bind(name, views_.at(name)); }
  [[nodiscard]] const Tensor& view(const std::string& name) const { return views_.at(name); }

  std::map<std::string, std::vector<double>> values;

 private:
  std::map<std::string, Tensor> views_;
  std::mt19937_64 generator_{7};
};

struct GradientCase {
  Op op;
  Names optional_inputs = {};
  std::function<void(Call&)> configure = [](Call& /*call*/) {};
  std::map<std::string, Dims> shapes = {};  // Of the inputs that are broadcast.
  std::map<std::string, std::vector<double>> values = {};
  bool needs_outputs = false;
};

// With the forward outputs, and computing them again.
void check_gradients(const GradientCase& test) {
  INFO(test.op.text());
  const OpDefinition& op = test.op.definition();
  Call forward(test.op);
  Call backward(test.op.backward());
  test.configure(forward);
  test.configure(backward);
  const Call typical = CallPattern{forward, DType::f64, {}, {}, test.optional_inputs}.at({2, 3, 4});
  Tensors tensors;
  Names inputs;
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    const std::optional<Tensor>& tensor = CallAccess::tensor(typical, i);
    if (!tensor) continue;
    const std::string& name = op.inputs[i].name;
    tensors.add_random(name, tensor->dtype,
                       test.shapes.contains(name) ? test.shapes.at(name) : tensor->shape);
    if (test.values.contains(name))
      std::ranges::copy(test.values.at(name), tensors.values[name].begin());
    tensors.bind(forward, name);
    tensors.bind(backward, name);
    if (is_float(tensor->dtype) && op.inputs[i].has_gradient) inputs.push_back(name);
  }
  Names outputs;
  for (const OutputInfo& output : forward.outputs()) {
    if (!is_float(output.dtype) || !op.operand(op.operand_index(output.name)).has_gradient)
      continue;
    outputs.push_back(output.name);
    tensors.add_random(output.name, DType::f64, output.shape);
    tensors.add_random("d" + output.name, DType::f64, output.shape);
    tensors.bind(forward, output.name);
    tensors.bind(backward, "d" + output.name);
  }
  const auto objective = [&] {
    interpret(forward);
    double sum = 0;
    for (const std::string& name : outputs) {
      for (std::size_t i = 0; i < tensors.values[name].size(); ++i)
        sum += tensors.values[name][i] * tensors.values["d" + name][i];
    }
    return sum;
  };
  std::map<std::string, std::vector<double>> slopes;
  for (const std::string& name : inputs) {
    constexpr double kStep = 1e-6;
    for (double& value : tensors.values[name]) {
      const double start = std::exchange(value, value + kStep);
      const double above = objective();
      value = start - kStep;
      slopes[name].push_back((above - objective()) / (2 * kStep));
      value = start;
    }
    tensors.add_random("d" + name, DType::f64, tensors.view(name).shape);
    tensors.bind(backward, "d" + name);
  }
  objective();
  for (const bool saves : {false, true}) {
    if (!saves && test.needs_outputs) continue;
    for (const std::string& name : saves ? outputs : Names{}) tensors.bind(backward, name);
    interpret(backward);
    for (const auto& [name, wanted] : slopes) {
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        INFO("d" << name << " at " << i << (saves ? ", from the outputs" : ""));
        REQUIRE(std::abs(tensors.values["d" + name][i] - wanted[i]) <
                1e-7 * (1 + std::abs(wanted[i])));
      }
    }
  }
}

Op of_two_inputs(const std::string& expression, const std::string& extent = "element") {
  return Op::parse(fmt::format("input x\ninput w per {}\ninput t: i64 per row\noutput y = {}",
                               extent, expression));
}

Names read_by(const Op& op, const Names& named = {}, DType dtype = DType::bf16) {
  return CallPattern{Call(op.backward()), dtype, {}, {}, named}.at({4, 8}).inputs_read();
}

}  // namespace

TEST_CASE("the gradients of the built-in ops") {
  for (const char* name : {"softmax", "log_softmax", "logsumexp", "cumsum", "cumprod", "layer_norm",
                           "rms_norm", "cross_entropy", "token_logprobs", "masked_softmax",
                           "dropout", "softmax_dropout", "sample"}) {
    for (const int axis : {-1, 1})
      check_gradients({Op::builtin(name), {}, [&](Call& call) { call.along(axis); }});
  }
  const auto apart = [](Call& call) { call.along_axes({0, 2}); };
  for (const char* name : {"softmax", "logsumexp", "cumprod", "cross_entropy", "dropout"})
    check_gradients({Op::builtin(name), {}, apart});
  check_gradients({Op::builtin("layer_norm"), {"weight", "bias"}, apart});
  check_gradients({Op::builtin("logsumexp"), {}, [](Call& call) { call.set("keepdim", true); }});
  check_gradients({Op::builtin("masked_softmax"),
                   {"mask", "bias", "lengths"},
                   [](Call& call) { call.set("scale", 0.3).set("causal", true); },
                   {{"bias", {4}}}});
  check_gradients(
      {Op::builtin("layer_norm"), {"weight", "bias"}, [](Call& call) { call.along(1); }});
  check_gradients({Op::builtin("rms_norm"), {"weight", "residual"}, [](Call& call) {
                     call.set("weight_offset", 1).set("eps", 0.1);
                   }});
  check_gradients(
      {Op::builtin("token_logprobs"), {}, [](Call& call) { call.set("temperature", 0.7); }});
  for (const char* reduction : {"mean", "sum", "none"}) {
    check_gradients({.op = Op::builtin("cross_entropy"),
                     .optional_inputs = {"weight"},
                     .configure =
                         [&](Call& call) {
                           call.set("reduction", reduction).set("ignore_index", 1);
                           call.set("label_smoothing", 0.2).set("z_loss", 0.1);
                         },
                     .values = {{"weight", {1, 2, 0.5, 3}}}});
  }
}

TEST_CASE("the gradients of picks") {
  check_gradients({Op::builtin("top_k"), {}, [](Call& call) { call.set("k", 2).along(1); }});
  for (const char* scoring : {"softmax", "sigmoid"}) {
    for (const bool normalize : {false, true}) {
      check_gradients({Op::builtin("route"), {"bias"}, [&](Call& call) {
                         call.set("k", 2).set("groups", 2).set("scale", 3);
                         call.set("scoring", scoring).set("normalize", normalize);
                       }});
    }
  }
  for (const char* expression : {"softmax(take(x * w, top_k(x, 3)))",
                                 "cumprod(take(x, top_k(w, 3))) * max(take(w, top_k(x, 2)))",
                                 "x * scatter(cumsum(take(w, top_k(x, 3))), top_k(x, 3) // 2)",
                                 "x + scatter(softmax(take(x, top_k(x, 3))), 2 * top_k(x, 3) - 1)"})
    check_gradients({of_two_inputs(expression)});
}

TEST_CASE("the gradient of every function") {
  for (const char* expression : {"-x + w - x * w",
                                 "x / (2 + w * w)",
                                 "abs(x) + floor(w) + ceil(x) + round(w)",
                                 "exp(x) + exp2(w) + expm1(x * w)",
                                 "log(x * x) + log2(abs(w)) + log1p(w * w)",
                                 "sqrt(abs(x)) + rsqrt(1 + w * w)",
                                 "sin(x) * cos(w)",
                                 "tanh(x) + sigmoid(w) + erf(x * w)",
                                 "pow(1 + x * x, w) + relu(x)",
                                 "maximum(x, w) * minimum(x, 0.3)",
                                 "where(x > w, x * x, w)",
                                 "max(x * w) + min(x) * prod(w)",
                                 "mean(x) * w",
                                 "normalize(x * x) + argmax(w)",
                                 "take(x * w, t)",
                                 "cumsum(x) * cumprod(w) + suffix_sum(x * w)",
                                 "exp(x - max(x))",
                                 "log(sum(exp(x - max(x))))",
                                 "sum(exp(x - max(x)) * (x - max(x))) / sum(exp(x - max(x)))",
                                 "normalize(exp((x - max(x)) * maximum(take(w, 0), 0.1)))",
                                 "log(sum(exp((x - max(x)) * maximum(t + 0.5, 0.1))))",
                                 "sum(max(x)) + sum(x)",
                                 "sum_rows(x * w) / sum_rows(1)",
                                 "x * 0 + 1",
                                 "cutoff(x, 1, 2) * w",
                                 "x * normal() + w * uniform()",
                                 "gradient(sin(x * w), x)"}) {
    check_gradients({of_two_inputs(expression)});
  }
  check_gradients({.op = of_two_inputs("sqrt(sum_rows(x * x))"), .needs_outputs = true});
}

TEST_CASE("the gradient of a broadcast input is summed over what it lacks") {
  const std::string expression = "normalize(exp(x * w)) + w * w + sum(w)";
  for (const Dims& shape : {Dims{4}, Dims{1, 1, 4}, Dims{2, 3, 1}, Dims{}, Dims{1}})
    check_gradients({.op = of_two_inputs(expression), .shapes = {{"w", shape}}});
  check_gradients({.op = of_two_inputs(expression),
                   .configure = [](Call& call) { call.along(1); },
                   .shapes = {{"w", {3, 1}}}});
  for (const char* extent : {"row", "column", "call"}) {
    check_gradients({of_two_inputs(expression, extent)});
    check_gradients({of_two_inputs("sum(x + w)", extent)});
  }
  check_gradients({.op = of_two_inputs(expression, "row"), .shapes = {{"w", {}}}});
  check_gradients({.op = of_two_inputs("sum(x + w)"), .shapes = {{"x", {4}}, {"w", {2, 3, 1}}}});
  check_gradients({of_two_inputs("sum_rows(sum(x * x * w)) * w + w * w", "call")});
  check_gradients({of_two_inputs("sum_rows(x) * sin(w)", "column")});
  check_gradients({of_two_inputs("x * take(w, t)", "column")});
}

TEST_CASE("an input may be broadcast along any of the axes") {
  const Op op = of_two_inputs("normalize(exp(x * w)) + w * w + sum(w)");
  for (const std::vector<int>& axes : {std::vector{2}, {1}, {1, 2}, {0, 2}, {0, 1, 2}}) {
    for (int lacks = 1; lacks < 8; ++lacks) {
      const Dims shape{lacks & 1 ? 1 : 2, lacks & 2 ? 1 : 3, lacks & 4 ? 1 : 4};
      INFO(to_string(shape) << ", along " << axes.front() << " to " << axes.back());
      check_gradients({.op = op,
                       .configure = [&](Call& call) { call.along_axes(axes); },
                       .shapes = {{"w", shape}}});
    }
  }
  check_gradients({.op = op, .shapes = {{"x", {2, 1, 4}}, {"w", {3, 4}}}});
  for (const Dims& shape : {Dims{2, 1}, Dims{3}})
    check_gradients({.op = of_two_inputs("sum(x * w * w)", "row"), .shapes = {{"w", shape}}});
}

TEST_CASE("products have gradients also where factors are 0") {
  const std::vector<double> zeros{2, 0, 3, 4, 0, 5, 0, 6, 1, 2, 3, 0};
  check_gradients({.op = Op::builtin("cumprod"), .values = {{"x", zeros}}});
  check_gradients({.op = of_two_inputs("prod(x)"), .values = {{"x", zeros}}});
}

TEST_CASE("a gradient is shared among equal extremes, and is 0 where a condition drops a NaN") {
  const auto gradient_of = [](const std::string& expression, std::array<double, 3> x) {
    std::array<double, 3> dx{};
    Call call(Op::parse(fmt::format("input x\noutput dx = gradient({}, x)", expression)));
    interpret(call.bind("x", {x.data(), DType::f64, {3}}).bind("dx", {dx.data(), DType::f64, {3}}));
    return dx;
  };
  CHECK(gradient_of("max(x)", {2, 1, 2}) == std::array{0.5, 0.0, 0.5});
  CHECK(gradient_of("where(x > 0, sqrt(x), 0)", {4, 0, -1}) == std::array{0.25, 0.0, 0.0});
  CHECK(gradient_of("where(x > 0, sqrt(x), 0) + where(x > 1, sqrt(x), 0)", {4, 1, -1}) ==
        std::array{0.5, 0.5, 0.0});
  CHECK(gradient_of("where(sum(x * x) > 0, x / sqrt(sum(x * x)), 0)", {}) ==
        std::array{0.0, 0.0, 0.0});
  CHECK(gradient_of("pow(0, x)", {0, 1, 2}) == std::array{0.0, 0.0, 0.0});
  CHECK(gradient_of("relu(x)", {4, 0, -1}) == std::array{1.0, 0.0, 0.0});
  CHECK(gradient_of("sigmoid(x)", {0, -800, 800}) == std::array{0.25, 0.0, 0.0});
}

TEST_CASE("a gradient passes a sum across rows that does not depend on its input") {
  for (const char* extent : {"column", "call"}) {
    for (const char* expression :
         {"x * (w / sum_rows(1))", "sum_rows(x * sin(w / sum_rows(t + 1)))",
          "x * (w / sum_rows(1))\noutput z = exp(w / sum_rows(1))"})
      check_gradients({of_two_inputs(expression, extent)});
  }
}

TEST_CASE("a saved output, which has been rounded, decides nothing in the backward pass") {
  const auto reads = [](const std::string& function) {
    return read_by(Op::parse("input x\noutput z = 3 * x\noutput y = z * " + function), {"dy"});
  };
  CHECK(reads("sin(z)") == Names{"z", "dy"});
  CHECK(reads("floor(z)") == Names{"x", "dy"});
}

TEST_CASE("a backward call reads no more than it must") {
  CHECK(read_by(Op::builtin("softmax")) == Names{"y", "dy"});
  CHECK(read_by(Op::builtin("softmax"), {"x"}) == Names{"x", "dy"});
  CHECK(read_by(Op::builtin("softmax"), {"x", "y"}) == Names{"y", "dy"});
  CHECK(read_by(Op::builtin("log_softmax")) == Names{"y", "dy"});
  CHECK(read_by(Op::builtin("masked_softmax")) == Names{"y", "dy"});
  CHECK(read_by(Op::builtin("layer_norm"), {"weight", "bias"}) ==
        Names{"x", "weight", "mean", "rstd", "dy"});
  CHECK(read_by(Op::builtin("rms_norm"), {"residual"}) == Names{"rstd", "sum", "dy"});
  CHECK(read_by(Op::builtin("cross_entropy")) == Names{"x", "target", "dloss"});

  const Op own = Op::parse("input x\ne = exp(x - max(x))\noutput y = e / sum(e)");
  CHECK(own.backward().text() == Op::builtin("softmax").backward().text());
  // This gradient reads nothing that has the row's width.
  const std::string of_sum = Op::parse("input x\noutput y = sum(x)").backward().text();
  CHECK(Op::parse(of_sum).text() == of_sum);

  for (const char* spelling :
       {"e * (1 / sum(e))", "x - (max(x) + log(sum(e)))", "exp(x - max(x) - log(sum(e)))"}) {
    const Op op = Op::parse(std::string("input x\ne = exp(x - max(x))\noutput y = ") + spelling);
    CHECK(read_by(op) == Names{"y", "dy"});
    check_gradients({op});
  }
  CHECK(read_by(Op::builtin("rms_norm")) == Names{"x", "rstd", "dy"});
  CHECK(read_by(Op::builtin("rms_norm"), {"x", "sum"}) == Names{"sum", "dy"});
  CHECK(read_by(Op::parse("input x\noutput y = sin(2 * x)\noutput q: f16 = 2 * x"), {},
                DType::f32) == Names{"x", "dy"});

  // A statistic that was rounded to 16 bits is computed again.
  const Op scaled =
      Op::parse("input x\noutput y = x * rsqrt(sum(x * x))\noutput r = rsqrt(sum(x * x))");
  CHECK(read_by(scaled, {}, DType::f32) == Names{"x", "r", "dy"});
  CHECK(read_by(scaled, {}, DType::bf16) == Names{"x", "dy"});
}

TEST_CASE("a backward program parses back") {
  for (const char* name :
       {"layer_norm", "rms_norm", "cross_entropy", "token_logprobs", "cumprod"}) {
    for (const Op& op : {Op::builtin(name), Op::builtin(name).backward()})
      CHECK(Op::parse(op.text()).text() == op.text());
  }
}

TEST_CASE("what cannot be differentiated says why") {
  const auto backward_of = [](const std::string& text) { return Op::parse(text).backward(); };
  check_bad_input([] { return Op::builtin("arange").backward(); }, {"no floating-point input"});
  check_bad_input([&] { backward_of("input x\noutput y = argmax(x)"); },
                  {"no floating-point output"});
  check_bad_input(
      [&] { backward_of("input a per call\noutput m = col > 1\noutput s = a * sum(col)"); },
      {"its gradient would have no width"});
  check_bad_input([&] { backward_of("input x\ninput dy\noutput y = x * dy"); },
                  {"'y'", "'dy'", "in use"});
  check_bad_input([] { return Op::builtin("softmax").backward().backward(); },
                  {"is a backward op"});
  check_bad_input([&] { return backward_of("input x\noutput y = 2 * sqrt(sum_rows(x))").text(); },
                  {"cannot be differentiated", "only after the last row"});
  check_bad_input(
      [&] { return backward_of("input x\ninput s per row\noutput y = x / sum_rows(s)").text(); },
      {"cannot be differentiated", "second pass"});

  const Tensor rows{nullptr, DType::f32, {2, 3, 4}};
  Call call(Op::builtin("softmax").backward());
  check_bad_input([&] { return Call(call).bind("y", rows).inputs_read(); },
                  {"needs the input 'dy'"});
  check_bad_input([&] { return Call(call).bind("dy", rows).inputs_read(); },
                  {"needs the input 'y'"});
  call = Call(Op::builtin("layer_norm").backward()).bind("x", rows).bind("dy", rows);
  call.bind("dx", rows).bind("dweight", {});
  check_bad_input([&] { return call.inputs_read(); }, {"needs the input 'weight'"});
}

TEST_CASE("gradients of groups, and of the named functions") {
  for (const std::string expression :
       {"max(x * s, group=3)", "min(x, group=3) * s", "sum(x, group=3) * x", "sum(s, group=3)",
        "prod(x + s, group=2) * mean(x)", "sum(x, group=2) + max(x, group=4)",
        "sum(x, group=2) + col", "sum(variance(x, group=3) * s)", "softmax(x * s, group=3)",
        "logsumexp(x, group=3) / s", "sum(max(x), group=3)", "sum_rows(x * s)",
        "silu(x) * softplus(s)", "gelu(x) + gelu_tanh(s)", "clamp(x, s - 0.5, s + 0.5)",
        "logsumexp(x) * variance(x * s) + log_softmax(x)"}) {
    check_gradients({Op::parse("input x\ninput s per group=3\noutput y = " + expression)});
  }
  Call call = planned(Op::parse("input x\ninput s per group=2\noutput y = x * s").backward(),
                      DType::f32, {3, 4});
  check_bad_input(
      [&] {
        check_shapes(call.bind("s", {nullptr, DType::f32, {1, 2}}));
      },
      {"'ds'", "[3, 2]", "expand"});
}

}  // namespace rowjit::test
