#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

const Op& with_tables() {
  static const Op op = Op::parse(R"(
      input slot: i64 per row
      input bias[slot]
      input x
      input mask[slot]: i32 per group=32
      input factor[slot] per row
      v = where(unpack_bits(mask), x * factor, bias)
      output y = v - max(v)
      output total = sum_rows(v) / sum_rows(1 + abs(factor)))");
  return op;
}

Values of_rows(const std::vector<double>& values) {
  return [=](auto row, auto /*column*/) { return values[row % values.size()]; };
}

}  // namespace

TEST_CASE("tables are read by their index in every style", "[sanitize]") {
  const auto backend = make_backend();
  const Op elementwise = Op::parse("input x\ninput at: i32 per row\ninput t[at]\noutput y = x + t");
  const Op searching = Op::parse(R"(
      input x
      input at: i64 per row
      input t[at]
      input m[at]: u8 per group=8
      v = where(unpack_bits(m), t, x)
      output y = take(v, top_k(v, 3)))");
  const std::map<std::string, Values> indices{{"slot", of_rows({3, -1, 0, 5, 3})},
                                              {"at", of_rows({4, 1e9, 0, -7, 2})}};
  std::vector<Trial> trials;
  for (const Op& op : {with_tables(), elementwise, searching}) {
    for (const std::int64_t width : {1096, 333})
      append(trials, in_every_style({.call = planned(op, DType::f32, {5, width}), .given = indices},
                                    *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a table may have any number of entries, at any strides") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\ninput at: i64 per row\ninput t[at]\noutput y = cumsum(x * t)");
  const auto with_table = [&](const Dims& shape, const Dims& strides) {
    return Trial{
        planned(op, DType::bf16, {2, 9, 64}).bind("t", {nullptr, DType::bf16, shape, strides})};
  };
  std::vector<Trial> trials{with_table({0, 64}, {}),       with_table({1, 64}, {}),
                            with_table({40, 64}, {67, 1}), with_table({5, 64}, {-64, 1}),
                            with_table({5, 64}, {1, 5}),   with_table({5, 64}, {1, 0})};
  trials.push_back({.call = planned(op, DType::f32, {3, 40, 32}, 1)});
  trials.push_back(
      {.call = CallPattern{Call(op).along_axes(std::array{0, 2}), DType::f32}.at({3, 4, 8})});
  trials.push_back({.call = planned(op, DType::f32, {3, 70}), .is_general = true});
  trials.push_back({.call = planned(op, DType::f32, {3, 70}), .is_batch_invariant = true});
  trials.push_back({.call = planned(op.backward(), DType::f32, {6, 70})});
  check_trials(trials, *backend);
}

TEST_CASE("an index out of range gives zeros, and a mask starts with its lowest bit") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input x
      input at: i64 per row
      input t[at]
      input m[at]: i32 per group=32
      output y = where(col < 2, t, unpack_bits(m) + 0 * x))");
  std::vector<double> wanted(3 * 34);
  wanted[0] = wanted[1] = 12;
  wanted[2] = wanted[31] = wanted[33] = 1;
  check_trials(
      {{.call = planned(op, DType::f32, {3, 34}),
        .given = {{"at", of_rows({2, 3, -1})},
                  {"t", of_rows({10, 11, 12})},
                  {"m", [](auto /*entry*/, auto word) { return word == 0 ? 4 - 0x1p31 : 2; }}},
        .inspect = equals(wanted)}},
      *backend);
}

}  // namespace rowjit::test
