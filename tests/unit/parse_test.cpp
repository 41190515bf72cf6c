#include "common/test.hpp"
#include "ir/print.hpp"
#include "ops/check.hpp"
#include "ops/symbolic.hpp"
#include "ops/table.hpp"

namespace rowjit::test {

TEST_CASE("softmax typed as a program gives the built-in's kernel") {
  const Op typed = Op::parse("input x\noutput y = normalize(exp(x - max(x)))", "softmax");
  CHECK(kernel_source(planned(typed, DType::bf16, {4096, 50257}), "sm_90") ==
        kernel_source(planned("softmax", DType::bf16, {4096, 50257}), "sm_90"));
}

TEST_CASE("a program reads the same however it was saved") {
  const std::string clean = "input x\nparam cap = 30\noutput y = cap * tanh(x / cap)\n";
  for (const std::string text :
       {"\xef\xbb\xbfinput x\r\n\r\nparam cap = 30\r\noutput y = cap * tanh(x / cap)",
        "# caf\xc3\xa9\rinput\tx\r  param cap=3e1 # why\routput y=cap*tanh(\n x/cap\n)\r",
        "input\xc2\xa0x\nparam cap = 30.\nz = (+x) / cap\noutput y = cap * tanh(z)\n\n"}) {
    CHECK(Op::parse(text).text() == clean);
  }
}

TEST_CASE("every printed program reads back as itself") {
  std::vector<std::string> texts{
      Op::parse("input t: i32 per row\ninput x: half\nparam n: i64 = -9223372036854775808\nparam q "
                "= -inf\n"
                "output a: f64 = -(x - -1) - -0.0 * nan / 1e300 + take(x, t - n)\noutput b = (a > "
                "q) != (row < height)")
          .text(),
      print(check_shapes(planned("arange", DType::i32, {}).set("end", 3)).program()),
      print(check_shapes(CallPattern{Call(Op::builtin("masked_softmax")).set("causal", true),
                                     DType::f16,
                                     {},
                                     LayoutClass::dense,
                                     {"mask", "bias", "lengths"}}
                             .at({2, 2}))
                .program())};
  for (const Op& op : builtin_ops()) texts.push_back(op.text());
  for (const std::string& text : texts) CHECK(Op::parse(text).text() == text);
}

TEST_CASE("an error shows the file, the line, the column and a caret") {
  const auto refuses = [](const std::string& text, std::initializer_list<std::string_view> parts) {
    check_bad_input([&] { Op::parse("input x\r\n" + text, "p.rj"); }, parts);
  };
  refuses("output y =\texpp(x)\n", {"p.rj:2:12: unknown function 'expp'; did you mean 'exp'?",
                                    "\n  output y = expp(x)\n             ^"});
  refuses("", {"has no output"});
  refuses("output y = xx", {"2:12", "unknown name 'xx'"});
  refuses("output y = (x", {"expected ')'", "end of the program"});
  refuses("output y = x x", {"2:14", "expected an operator"});
  refuses("input w = halves(a, b) per column", {"2:24", "out of order", "f32 per column = halves"});
  refuses("input w per column: f32", {"2:19", "out of order"});
  refuses("input w: f32 [slot]", {"2:14", "out of order"});
  refuses("output y = x +\nx", {"2:15", "expected a value"});
  refuses("output y = max(x, 0)", {"takes 1 argument", "maximum"});
  refuses("output y = x ** 2", {"pow(a, b)"});
  refuses("output y = 0 < x < 1", {"2:18", "do not chain"});
  refuses("output y = x \xe2\x88\x92 1", {"2:14", "'\xe2\x88\x92'"});
  refuses("output y = 1.2.3", {"'1.2.3' is not a number"});
  refuses("output y = where(x, 1, 2)", {"must be a condition"});
  refuses("output y = take(x, x)", {"one integer a row"});
  refuses("output y: i32 = x", {"cannot be i32"});
  refuses("ouput y = x", {"2:1", "did you mean 'output'"});
  refuses("x = 1", {"already in use"});
  refuses("z = 1\nz = 2", {"3:1", "already defined"});
  refuses("input w: f8", {"2:10", "unknown dtype"});
  refuses("output y = " + std::string(100000, '('), {"nest at most 200"});
  refuses(std::string(2 << 20, '\n'), {"larger than the limit"});
  check_bad_input([] { Op::parse("input t per row\noutput y = t"); }, {"no width"});
}

TEST_CASE("a dimension is a number, a name or a range") {
  CHECK(parse_dimension(" V = 1..65536").last == 65536);
  CHECK(make_shape({parse_dimension("N"), parse_dimension("N=2..5")})[0].first == 2);
  check_bad_input([] { parse_dimension("V=5..1"); }, {"is empty"});
  check_bad_input([] { parse_dimension("V=1-5"); }, {"'V=1-5' is not a size"});
  check_bad_input(
      [] {
        make_shape({parse_dimension("N=1..2"), parse_dimension("N=1..3")});
      },
      {"two different"});
}

}  // namespace rowjit::test
