#include "ops/rules.hpp"

#include "common/test.hpp"
#include "ops/entry.hpp"

namespace rowjit::test {

TEST_CASE("an op's rules for ranks and element counts are checked") {
  const Op op =
      op_of(OpEntry{.name = "scaled",
                    .summary = "",
                    .inputs = {rules::of_rank({2, 3}, rules::floats("x")),
                               rules::of_elements({1, 1}, rules::floats("scale"))},
                    .outputs = {rules::floats("y")},
                    .body = [](OpWriter& w) { w.output("y", w.input("x") * w.input("scale")); }});
  const auto outputs = [&](const Dims& x, const Dims& scale) {
    return Call(op).bind("x", {.shape = x}).bind("scale", {.shape = scale}).outputs();
  };
  CHECK(outputs({2, 3}, {1, 1})[0].shape == Dims{2, 3});
  check_bad_input([&] { outputs({3}, {}); }, {"'x'", "[3]", "rank must be 2 to 3"});
  check_bad_input([&] { outputs({1, 1, 1, 3}, {}); }, {"rank must be 2 to 3"});
  check_bad_input([&] { outputs({2, 3}, {3}); }, {"'scale'", "number of elements must be 1"});
}

TEST_CASE("a sum across rows has the shape of a row, and cannot go back into the rows") {
  std::array<float, 6> x{1, 2, 3, 10, 20, 30};
  std::array<float, 3> columns{};
  float all = 0;
  Call call(
      Op::parse("input x\noutput c = sum_rows(x) / sum_rows(1)\noutput a = sum_rows(max(x))"));
  call.bind("x", {x.data(), DType::f32, {2, 1, 3}});
  CHECK(call.outputs()[0].shape == Dims{3});
  CHECK(call.outputs()[1].shape.empty());
  interpret(call.bind("c", {columns.data(), DType::f32, {3}}).bind("a", {&all, DType::f32, {}}));
  CHECK(columns == std::array<float, 3>{5.5, 11, 16.5});
  CHECK(all == 33);

  check_bad_input([&] { interpret(call.bind("c", {x.data(), DType::f32, {3}})); }, {"overlaps"});
  check_bad_input([] { Op::parse("input x\noutput y = x - sum_rows(x)"); },
                  {":2:14", "only after the last row"});
  check_bad_input([] { Op::parse("input x\noutput y = max(sum_rows(x))"); }, {"max cannot take"});
  check_bad_input([] { Op::parse("output y = sum_rows(col)"); }, {"no width"});
}

}  // namespace rowjit::test
