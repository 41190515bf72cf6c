// Casts, the 8-bit dtypes, and the ops that quantise.
#include <fmt/core.h>

#include <cmath>

#include "kernels/casts.hpp"
#include "support/dtype.hpp"

namespace rowjit::test {
namespace {

Call quantizer(std::string_view op, DType to, int group, const Dims& shape,
               const std::vector<std::string>& operands = {}) {
  return CallPattern{.call = Call(Op::builtin(op)).set("group", group),
                     .dtype = DType::bf16,
                     .operands = operands,
                     .dtypes = {{"y", to}}}
      .at(shape);
}

Values listed(const std::vector<double>& values) {
  return [=](auto /*row*/, auto column) { return values[column]; };
}

}  // namespace

TEST_CASE("every 16-bit value is cast to the interpreter's byte") {
  const auto backend = make_backend();
  check_trials(casts_of_every_half(backend->target()), *backend);
}

TEST_CASE("a double is cast with a single rounding") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput y: f8e4m3 = x\noutput n: i8 = x\noutput p: e8m0 = x");
  check_trials({{.call = planned(op, DType::f64, {1, 5}),
                 .values = listed({17 + 1e-12, 19 - 1e-12, 2.5 + 1e-12, 1.5 - 1e-12, 1e300}),
                 .checked_share = 1,
                 .inspect = equals({18, 18, 2.5, 1.5, 448})}},
               *backend);
}

TEST_CASE("every byte is read as the interpreter reads it, in every style") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const DType dtype : kEightBits) {
    const Op op = Op::parse(
        fmt::format("input x: {0}\noutput y: f32 = x\noutput same: {0} = x\noutput n = sum(x > 1)",
                    name_of(dtype)));
    const auto values = [=](auto /*row*/, auto bits) {
      return load_number(dtype, &bits).as_real(type_of(dtype));
    };
    const Trial trial{.call = planned(op, DType::f32, {3, 528}), .values = values};
    const bool takes_all = backend->is_fast() || dtype == DType::f8e4m3;
    append(trials, takes_all ? in_every_style(trial, *backend) : std::vector{trial});
  }
  check_trials(trials, *backend);
}

TEST_CASE("a quotient that is cast is the true one, and a product stays a product") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  // Each dividend is within a rounding of a tie, over divisors of all sizes.
  const auto divisor = [](auto row, auto /*column*/) {
    return round_to(DType::f32, std::ldexp(1 + std::sin(row) * 0.49, static_cast<int>(row) - 148));
  };
  const auto dividend = [=](auto row, auto column) { return (column - 127.5) * divisor(row, 0); };
  for (const std::string form : {"x / s", "x * (1 / s)"}) {
    const Op op = Op::parse("input x\ninput s per row\noutput y: i8 = " + form);
    trials.push_back({.call = planned(op, DType::f32, {268, 256}),
                      .values = dividend,
                      .given = {{"s", divisor}},
                      .checked_share = 1});
  }
  const Op op = Op::parse("input x\ninput s per row\noutput y: f8e4m3 = x / s");
  const std::vector<double> special{0, -0.0, 1, -3e38, 1e-45, HUGE_VAL, -HUGE_VAL, std::nan("")};
  trials.push_back({.call = planned(op, DType::f32, {8, 8}),
                    .values = listed(special),
                    .given = {{"s", [=](auto row, auto /*column*/) { return special[row]; }}},
                    .checked_share = 1,
                    .inspect = [=](const std::vector<double>& y) {
                      for (std::size_t i = 0; i < y.size(); ++i) {
                        const double quotient = special[i % 8] / special[i / 8];
                        CHECK(
                            (std::isnan(quotient) || std::signbit(y[i]) == std::signbit(quotient)));
                      }
                    }});
  check_trials(trials, *backend);
}

TEST_CASE("quantize gives known values") {
  const auto backend = make_backend();
  const Values one = [](auto /*row*/, auto /*column*/) { return 1; };
  Trial groups{.call = quantizer("quantize", DType::f8e4m3, 4, {1, 8}),
               .values = listed({0, 0, 0, 0, 1, -2, 3.5, 7}),
               .inspect = equals({0, 0, 0, 0, 64, -128, 224, 448})};
  std::vector<Trial> trials{groups};
  groups.inspected = "scale";
  groups.inspect = equals({0, 1.0 / 64});
  trials.push_back(groups);
  groups.call =
      CallPattern{Call(Op::builtin("quantize")).set("group", 2).set("power_of_two", true)}.at(
          {1, 6});
  groups.values = listed({448, 1, 449, 1, 3, -3.5});
  groups.inspect = equals({1, 2, 1.0 / 128});
  trials.push_back(groups);
  trials.push_back({.call = quantizer("quantize", DType::f8e4m3, 0, {1, 3}, {"fixed_scale"}),
                    .values = listed({447, 480, -1000}),
                    .given = {{"fixed_scale", one}},
                    .inspect = equals({448, 448, -448})});
  trials.push_back({.call = quantizer("quantize", DType::i8, 0, {1, 6}, {"fixed_scale"}),
                    .values = listed({0.5, 1.5, 2.5, -2.5, 127.6, -200}),
                    .given = {{"fixed_scale", one}},
                    .inspect = equals({0, 2, 2, -2, 127, -127})});
  check_trials(trials, *backend);
}

TEST_CASE("the ops that quantise, by rows and by groups") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  const auto add = [&](const Call& call) {
    const Trial trial{.call = call, .checked_share = 1};
    append(trials, backend->is_fast() ? in_every_style(trial, *backend) : std::vector{trial});
  };
  for (const auto& [to, group] :
       {std::pair{DType::f8e4m3, 128}, {DType::i8, 0}, {DType::f8e5m2, 32}}) {
    add(quantizer("quantize", to, group, {5, 1152}));
    add(quantizer("rms_norm_quantize", to, group, {5, 1152}, {"weight", "residual"}));
    add(quantizer("swiglu_quantize", to, group, {5, 1152}));
    add(quantizer("swiglu_quantize", to, group, {5, 333}, {"up"}));
    add(CallPattern{.call = Call(Op::builtin("dequantize")).set("group", group),
                    .dtypes = {{"x", to}, {"y", DType::bf16}}}
            .at({5, 1152}));
  }
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
