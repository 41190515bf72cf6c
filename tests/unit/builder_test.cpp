#include "common/test.hpp"
#include "ops/definition.hpp"

namespace rowjit::test {
namespace {

std::string text_of(const std::function<Value(Builder&, const Value&)>& body) {
  Builder builder;
  builder.output("y", body(builder, builder.input("x")));
  return builder.build("test").text();
}

}  // namespace

TEST_CASE("the built-in ops print as programs") {
  CHECK(Op::builtin("SoftMax").text() ==
        "input x\nt1 = exp(x - max(x))\noutput y = t1 / sum(t1)\n");
  CHECK(Op::builtin("logsumexp").text() ==
        "input x\nt1 = max(x)\noutput y = where(isinf(t1), t1, t1 + log(sum(exp(x - t1))))\n");
  check_bad_input([] { Op::builtin("sofmax"); }, {"'sofmax'", "did you mean 'softmax'"});
}

TEST_CASE("the printed form has the parentheses that its meaning needs") {
  CHECK(text_of([](Builder&, const Value& x) { return (x - (x - 1)) * -(x + 0.5) / (2 * x); }) ==
        "input x\noutput y = (x - (x - 1.0)) * -(x + 0.5) / (2.0 * x)\n");
  CHECK(text_of([](Builder& b, const Value& x) { return (x > -1) == (b.col() + 1 < b.width()); }) ==
        "input x\noutput y = (x > -1.0) == (col + 1 < width)\n");
}

TEST_CASE("a temporary does not take a user's name") {
  CHECK(text_of([](Builder& b, const Value& x) { return normalize(x * b.param("t1", 2)); }) ==
        "input x\nparam t1 = 2\nt2 = x * t1\noutput y = t2 / sum(t2)\n");
}

TEST_CASE("duplicates merge, unused nodes go, and the order of building does not matter") {
  Builder builder;
  const Value x = builder.input("x");
  static_cast<void>(sqrt(min(x)));
  const Value total = sum(exp(x - max(x)));
  builder.output("y", exp(x - max(x)) / total);
  const Op mine = builder.build("softmax");
  CHECK(mine.definition().write({}).nodes == Op::builtin("softmax").definition().write({}).nodes);

  Call call(mine);
  call.bind("x", {nullptr, DType::bf16, {4096, 50257}});
  CHECK(kernel_source(call, "sm_90") ==
        kernel_source(planned("softmax", DType::bf16, {4096, 50257}), "sm_90"));
}

TEST_CASE("the builder refuses what is not a program") {
  Builder builder;
  const Value x = builder.input("x");
  check_bad_input([&] { static_cast<void>(builder.build("p")); }, {"no output"});
  check_bad_input([&] { builder.param("x", 1); }, {"'x'", "already in use"});
  check_bad_input([&] { builder.input("a\nb"); }, {"'a\\x0ab'", "not a valid name"});
  check_bad_input([&] { builder.input("width"); }, {"reserved"});
  check_bad_input([&] { where(x, 1, 2); }, {"must be a condition"});
  check_bad_input([&] { x + Builder().input("z"); }, {"different builders"});
  check_bad_input([&] { rowjit::exp(Value(1.0)); }, {"plain numbers"});
  check_bad_input(
      [&] {
        for (int i = 0;; ++i) builder.input("x" + std::to_string(i));
      },
      {"32 inputs and outputs"});
  check_bad_input(
      [&] {
        for (Value chain = x;;) chain = exp(chain);
      },
      {"4096 nodes"});
}

TEST_CASE("users' names stay out of the code") {
  Builder builder;
  builder.output("threadIdx", builder.input("int") * builder.param("tile", 2));
  Call call(builder.build("../evil\n#error */ \\"));
  call.bind("int", {nullptr, DType::f32, {4, 4}});
  const std::string source = kernel_source(call, "sm_90");
  check_contains(source, {"rowjit_evil_x0a_error_f32", "//   input int\n", "in0[i] * param0"});
  CHECK(source.find("#error") == std::string::npos);
}

}  // namespace rowjit::test
