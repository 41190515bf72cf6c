// What is checked and planned for programs with picks or tables.
#include <set>

#include "choose/planning.hpp"
#include "common/test.hpp"
#include "ops/check.hpp"
#include "ops/symbolic.hpp"
#include "runtime/reachable.hpp"

namespace rowjit::test {
namespace {

Call picking(std::string_view op, int k, const Dims& shape) {
  return Call(Op::builtin(op)).set("k", k).bind("x", {nullptr, DType::f32, shape});
}

void check_refused(const std::string& text, std::initializer_list<std::string_view> parts) {
  check_bad_input([&] { static_cast<void>(Op::parse(text)); }, parts);
}

}  // namespace

TEST_CASE("picks take the place of the last reduced axis") {
  CHECK(picking("top_k", 3, {5, 40, 7}).along(1).outputs().at(1).shape == Dims{5, 3, 7});
  CHECK(picking("top_k", 6, {2, 9, 4}).along_axes({0, 2}).outputs().at(0).shape == Dims{9, 6});
  CHECK(picking("route", 2, {0, 8}).outputs().at(0).shape == Dims{0, 2});
}

TEST_CASE("a changing k needs one program for each power of two") {
  std::set<const Program*> programs;
  for (int k = 1; k <= 2048; ++k)
    programs.insert(&check_shapes(picking("top_k", k, {1, 4096})).program());
  CHECK(programs.size() == 9);
}

TEST_CASE("a family of widths starts where there is enough to pick from") {
  const CallPattern pattern{Call(Op::builtin("top_k")).set("k", 50), DType::f32,
                            parse_shape("B,V=1..100")};
  const std::vector<Bucket> buckets = reachable_buckets(pattern, Planning(target_named("sm_90")));
  CHECK(std::ranges::min(buckets, {}, &Bucket::last_width).last_width == 56);
  CHECK(std::ranges::max(buckets, {}, &Bucket::last_width).last_width == 112);
}

TEST_CASE("a vocabulary is searched by a stream, with or without clusters") {
  for (const char* arch : {"sm_80", "sm_90"}) {
    const Planning planning(target_named(arch));
    for (const Call& call : {picking("top_k", 50, {64, 128256}),
                             planned("sample", DType::bf16, {300, 151936}).set("top_p", 0.9)}) {
      const Problem problem = check_shapes(call);
      CHECK(planning.choose(problem.signature, planning.bucket_of(problem)).schedule.strategy ==
            Strategy::stream);
    }
  }
}

TEST_CASE("a family reaches the bucket of each vocabulary, where none stays on chip") {
  const Planning planning(target_named("sm_80"));
  const CallPattern pattern{Call(Op::builtin("sample")), DType::f32, parse_shape("64,V=1..300000")};
  const std::vector<Bucket> buckets = reachable_buckets(pattern, planning);
  for (std::int64_t width = 30000; width <= 300000; width += 4999)
    CHECK(std::ranges::count(buckets, planning.bucket_of(check_shapes(pattern.at({64, width})))) ==
          1);
  CHECK(planning.bucket_of(check_shapes(pattern.at({64, 151936}))).has_end());
}

TEST_CASE("a bad k or bad groups are refused with their values") {
  const auto check_call = [](const Call& call, std::initializer_list<std::string_view> parts) {
    check_bad_input([&] { check_shapes(call); }, parts);
  };
  check_call(picking("top_k", 9, {4, 8}), {"k is 9", "only 8 columns"});
  check_bad_input([] { picking("top_k", 0, {4, 8}); }, {"k", "2048"});
  check_bad_input([] { picking("top_k", 2049, {4, 8}); }, {"2049", "2048"});
  check_call(Call(Op::builtin("top_k")).bind("x", {nullptr, DType::f32, {4, 8}}),
             {"needs the setting 'k'"});
  check_call(picking("route", 2, {4, 8}).set("groups", 3), {"8 experts", "3 equal groups"});
  check_call(picking("route", 2, {4, 8}).set("top_groups", 2),
             {"top_groups is 2", "groups is only 1"});
  check_call(picking("route", 3, {4, 8}).set("groups", 4), {"k is 3", "only 2 experts"});
}

TEST_CASE("a program with picks cannot run in place") {
  std::array<float, 4> x{};
  const Tensor tensor{x.data(), DType::f32, {4}};
  const Op op = Op::parse("input x\noutput y = x - sum(take(x, top_k(x, 2)))");
  check_bad_input([&] { interpret(Call(op).bind("x", tensor).bind("y", tensor)); },
                  {"'y' overlaps 'x'", "picks"});
}

TEST_CASE("picks, tables and masks that make no sense are refused") {
  check_refused("input x\noutput y = x + top_k(x, 2)", {"take(v, picks)", "scatter(v, picks)"});
  check_refused("input x\noutput y = top_k(x, 2) + top_k(x, 3)", {"2 picks", "3"});
  check_refused("input x\ninput k: i64 per row\noutput y = top_k(x, k)", {"whole number", "param"});
  check_refused("input x\noutput y = top_k(x, 2049)", {"2048", "2049"});
  check_refused("input x\noutput y = sum_rows(top_k(x, 2))", {"sum_rows", "scatter"});
  check_refused("input x\noutput y = sample(x, top_p=90)", {"top_p of sample is 90", "0 to 1"});
  check_refused("input x\noutput y = sample(x, temperature=-1)", {"temperature of sample is -1"});
  check_refused("input x\noutput y = sample(x, top_k=1.5)", {"top_k of sample", "integer"});
  check_refused("input x\noutput y = sample(x, temperature=x)",
                {"temperature", "same along the row"});
  check_refused("input x\ninput t[slot]\noutput y = x + t",
                {"index of 't'", "input slot: i64 per row"});
  check_refused("input x\ninput t[x]\noutput y = x + t", {"index of 't'", "one integer a row"});
  check_refused("input i: i64 per row\ninput t[i]\noutput y = t",
                {"other than tables", "no width"});
  check_refused("input x\ninput i: i64 per row\ninput t[i] per column\noutput y = x",
                {"'t'", "column"});
  check_refused("input x\ninput i: i64 per row\ninput t[i]\noutput y = gradient(x * t, t)",
                {"table has no gradient"});
  check_refused("input x\ninput m: i32\noutput y = unpack_bits(m)", {"per group=32"});
  check_refused("input x\ninput m: u8 per group=32\noutput y = unpack_bits(m)",
                {"'m'", "8 bits", "groups of 32"});
  check_refused(
      "input x\ninput i: i64 per row\ninput u[i]: i64 per row\ninput t[u]\noutput y = x + t",
      {"'u'", "cannot be the index of another"});
  check_refused("input x\nparam k: i64 = 0\noutput y = top_k(x, k)", {"not 0", "default of 'k'"});
}

TEST_CASE("a table's shape is its entries and then a row") {
  const Op op = Op::parse("input x\ninput i: i64 per row\ninput t[i]\noutput y = x + t");
  Call call = planned(op, DType::f32, {2, 3, 8});
  check_bad_input(
      [&] {
        check_shapes(call.bind("t", {nullptr, DType::f32, {5, 7}}));
      },
      {"'t'", "'i'", "[5, 7]", "[N, 8]"});
  check_bad_input(
      [&] {
        check_shapes(call.bind("t", {nullptr, DType::f32, {8}}));
      },
      {"'t' is a table"});
}

TEST_CASE("the builder writes picks, tables and draws as the text does") {
  Builder builder;
  const Value x = builder.input("x");
  builder.input("slot", {DType::i64, Extent::row});
  const Value mask = builder.input(
      "mask", {.dtype = DType::i32, .per = Extent::group, .group = 32, .index = "slot"});
  const Value k = builder.integer_param("k", 4);
  const Value g = builder.input("g", {.per = Extent::pick, .picks = k});
  const Value best = top_k(x, k);
  builder.output("y", scatter(g * pick_index(best) + take(x, best), best));
  builder.output("token", sample(where(unpack_bits(mask), x, -9), {.top_p = 0.5}));
  const std::string text = builder.build("built").text();
  CHECK(text == Op::parse(R"(
      input x
      input slot: i64 per row
      input mask[slot]: i32 per group=32
      param k: i64 = 4
      input g per pick=k
      best = top_k(x, k)
      output y = scatter(g * pick_index(best) + take(x, best), best)
      output token = sample(where(unpack_bits(mask), x, -9), top_p=0.5))")
                    .text());
  CHECK(check_shapes(planned(Op::parse(text), DType::f32, {2, 64})).program().has_samples);
}

}  // namespace rowjit::test
