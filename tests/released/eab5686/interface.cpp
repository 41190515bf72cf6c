// A user's program on the whole C++ interface. Its argument is the folder that it lies in.
#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <rowjit/builder.hpp>
#include <rowjit/engine.hpp>
#include <rowjit/error.hpp>
#include <rowjit/op.hpp>
#include <rowjit/pattern.hpp>
#include <rowjit/random.hpp>
#include <rowjit/rowjit.hpp>
#include <rowjit/tensor.hpp>

// Helpers that take rowjit's types are called as app::name, so that no new function of rowjit's can
// compete with them by argument-dependent lookup.
namespace app {

using rowjit::Call;
using rowjit::Dims;
using rowjit::DType;
using rowjit::Op;
using rowjit::RandomState;
using rowjit::Value;
using Path = std::filesystem::path;
using Reals = std::vector<double>;
using Names = std::vector<std::string>;

int failures = 0;

void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::cerr << __FILE__ << ":" << line << ": does not hold\n";
  ++failures;
}

void expect_near(const Reals& values, const Reals& wanted, int line = __builtin_LINE()) {
  bool is_near = values.size() == wanted.size();
  for (std::size_t i = 0; is_near && i < values.size(); ++i)
    is_near = std::abs(values[i] - wanted[i]) < 1e-6;
  expect(is_near, line);
}

template <class Action>
void where_there_is_a_gpu(Action action) {
  try {
    action();
  } catch (const rowjit::Error& error) {
    if (error.cause() != rowjit::Error::Cause::environment) throw;
  }
}

rowjit::OutputInfo output_info(const Call& call, const std::string& name) {
  for (const rowjit::OutputInfo& info : call.outputs()) {
    if (info.name == name) return info;
  }
  throw std::runtime_error("no output " + name);
}

Reals computed(Call call, const std::string& output) {
  const Dims shape = app::output_info(call, output).shape;
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  Reals values(count);
  rowjit::interpret(call.bind(output, {values.data(), DType::f64, shape}));
  return values;
}

Call softmax_without_data(std::int64_t rows) {
  Call call(Op::builtin("softmax"));
  call.bind("x", {nullptr, DType::f32, {rows, 4}}).bind("y", {nullptr, DType::f32, {rows, 4}});
  return call;
}

void check_tensors() {
  struct Facts {
    DType dtype;
    const char* name;
    const char* alias;
    std::size_t bytes;
  };
  for (const Facts& facts :
       {Facts{DType::f16, "f16", "Half", 2}, Facts{DType::bf16, "bf16", "bfloat16", 2},
        Facts{DType::f32, "f32", "float32", 4}, Facts{DType::f64, "f64", "DOUBLE", 8},
        Facts{DType::i32, "i32", "int32", 4}, Facts{DType::i64, "i64", "long", 8},
        Facts{DType::boolean, "bool", "boolean", 1}, Facts{DType::u32, "u32", "uint32", 4}}) {
    expect(rowjit::name_of(facts.dtype) == facts.name);
    expect(rowjit::parse_dtype(facts.name) == facts.dtype);
    expect(rowjit::parse_dtype(facts.alias) == facts.dtype);
    expect(rowjit::size_of(facts.dtype) == facts.bytes);
  }
  static_assert(rowjit::size_of(DType::bf16) == 2);
  static_assert(rowjit::kMaxRank >= 8);
  static_assert(rowjit::kMaxOperands >= 16);
  static_assert(rowjit::kMaxSettings >= 16);

  Dims dims;
  expect(dims.empty());
  dims.push_back(2);
  dims.push_back(9);
  dims[1] = 3;
  const std::array<std::int64_t, 2> sizes{2, 3};
  const Dims from_span{std::span<const std::int64_t>(sizes)};
  expect(dims == from_span && dims != Dims{3, 2} && from_span[1] == 3 && dims.size() == 2);
  expect(*dims.begin() == 2 && dims.end() - dims.begin() == 2);

  const rowjit::Tensor unset;
  expect(unset.data == nullptr && unset.dtype == DType::f32);
  expect(unset.shape.empty() && unset.strides.empty());

  std::array<float, 6> x{1, 2, 3, 4, 5, 6};
  std::array<float, 6> y{};
  const rowjit::Tensor transposed{x.data(), DType::f32, {3, 2}, {1, 3}};
  const rowjit::Tensor reversed{
      .data = &y[4], .dtype = DType::f32, .shape = {3, 2}, .strides = {-2, 1}};
  rowjit::interpret(Call(Op::builtin("cumsum")).along(0).bind("x", transposed).bind("y", reversed));
  expect(y == std::array<float, 6>{6, 15, 3, 9, 1, 4});
}

void check_errors() {
  using Cause = rowjit::Error::Cause;
  for (const Cause cause : {Cause::input, Cause::environment, Cause::internal}) {
    try {
      throw rowjit::Error(cause, "mine");
    } catch (const std::runtime_error& error) {
      expect(std::string(error.what()) == "mine");
      expect(dynamic_cast<const rowjit::Error&>(error).cause() == cause);
    }
  }
}

void check_calls(const Path& folder) {
  Reals x{0, std::log(3.0), std::log(4.0), 0};
  const rowjit::Tensor logits{x.data(), DType::f64, {2, 2}};
  const Op softmax = Op::builtin("softmax");
  Call call(softmax);
  expect(call.bind("x", logits).op().name() == "softmax" && call.axis() == -1);
  Reals y = app::computed(call, "y");
  expect_near(y, {0.25, 0.75, 0.8, 0.2});
  expect(call.along(0).axis() == 0);
  expect_near(app::computed(call.use_workspace(nullptr, 0), "y"), {0.2, 0.75, 0.8, 0.25});

  const Op reread = Op::parse(softmax.text());
  expect(reread.name() == "program" && Op::parse(softmax.text(), "mine").name() == "mine");
  expect_near(app::computed(Call(reread).bind("x", logits), "y"), y);

  Reals dy{1, 0, 0, 1};
  Call backward(softmax.backward());
  backward.bind("y", {y.data(), DType::f64, {2, 2}}).bind("dy", {dy.data(), DType::f64, {2, 2}});
  expect_near(app::computed(backward, "dx"), {0.1875, -0.1875, -0.16, 0.16});
  backward.bind("x", logits).bind("dx", {nullptr, DType::f64, {2, 2}});
  expect(backward.inputs_read() == Names{"y", "dy"});

  Call softcap(Op::load(folder / "programs" / "softcap.rj"));
  expect(softcap.op().name() == "softcap");
  expect_near(app::computed(softcap.bind("x", logits).set("cap", 1.0), "y"),
              {0.3100255, 0.6899745, 0.7073097, 0.2926903});

  const rowjit::OutputInfo info =
      Call(Op::builtin("logsumexp")).bind("x", logits).set("keepdim", true).outputs().front();
  for (const rowjit::OutputInfo& wanted :
       {rowjit::OutputInfo{"y", DType::f64, {2, 1}},
        rowjit::OutputInfo{.name = "y", .dtype = DType::f64, .shape = {2, 1}}}) {
    expect(info.name == wanted.name && info.dtype == wanted.dtype && info.shape == wanted.shape);
  }

  std::array<std::int32_t, 2> target{1, 7};
  Call loss(Op::builtin("cross_entropy"));
  loss.bind("x", logits).bind("target", {target.data(), DType::i32, {2}}).set("ignore_index", 7);
  expect_near(app::computed(loss.set("reduction", "none"), "loss"), {0.2876821, 0});
  expect_near(app::computed(loss.set("reduction", std::string("sum")), "loss"), {0.2876821});

  constexpr std::int64_t kBeyondDoubles = (std::int64_t{1} << 53) + 1;
  std::array<std::int64_t, 2> range{};
  Call arange(Op::builtin("arange"));
  arange.set("start", rowjit::Scalar(kBeyondDoubles)).set("step", 2U);
  arange.set("end", rowjit::Scalar(std::uint64_t{kBeyondDoubles + 4}));
  rowjit::interpret(arange.bind("y", {range.data(), DType::i64, {2}}));
  expect(range == std::array{kBeyondDoubles, kBeyondDoubles + 2});
}

// Of the row 0.5, -1.5, 2.5.
template <class Formula>
void expect_formula(Formula formula, const Reals& wanted, int line = __builtin_LINE()) {
  rowjit::Builder builder;
  builder.output("y", formula(builder.input("x")), DType::f64);
  Reals x{0.5, -1.5, 2.5};
  Call call(builder.build("formula"));
  expect_near(app::computed(call.bind("x", {x.data(), DType::f64, {1, 3}}), "y"), wanted, line);
}

#define EXPECT_FORMULA(formula, ...) \
  app::expect_formula([](const Value& x) { return formula; }, {__VA_ARGS__})

// Users call these both with and without the namespace.
void check_functions() {
  EXPECT_FORMULA(-x + 2 * x - x / 4.0 + 0.5F, 0.875, -0.625, 2.375);
  EXPECT_FORMULA(x * Value(2.0) + Value(1) - std::size_t{1}, 1, -3, 5);
  EXPECT_FORMULA(1.0 * (x < 0.5) + 2 * (x <= 0.5), 2, 3, 0);
  EXPECT_FORMULA(1.0 * (x > 0.5) + 2 * (x >= 0.5), 2, 0, 3);
  EXPECT_FORMULA(1.0 * (x == 0.5) + 2 * (x != 0.5), 1, 2, 2);
  EXPECT_FORMULA(where(x > 0, x, 7), 0.5, 7, 2.5);
  EXPECT_FORMULA(abs(x), 0.5, 1.5, 2.5);
  EXPECT_FORMULA(floor(x), 0, -2, 2);
  EXPECT_FORMULA(ceil(x), 1, -1, 3);
  EXPECT_FORMULA(round(x), 0, -2, 2);
  EXPECT_FORMULA(exp(x), 1.6487213, 0.2231302, 12.1824940);
  EXPECT_FORMULA(exp2(x), 1.4142136, 0.3535534, 5.6568542);
  EXPECT_FORMULA(expm1(x), 0.6487213, -0.7768698, 11.1824940);
  EXPECT_FORMULA(log(x + 2), 0.9162907, -0.6931472, 1.5040774);
  EXPECT_FORMULA(log2(x + 2), 1.3219281, -1, 2.1699250);
  EXPECT_FORMULA(log1p(x + 1), 0.9162907, -0.6931472, 1.5040774);
  EXPECT_FORMULA(sqrt(x + 1.5), 1.4142136, 0, 2);
  EXPECT_FORMULA(rsqrt(x * x), 2, 0.6666667, 0.4);
  EXPECT_FORMULA(sin(x), 0.4794255, -0.9974950, 0.5984721);
  EXPECT_FORMULA(cos(x), 0.8775826, 0.0707372, -0.8011436);
  EXPECT_FORMULA(tanh(x), 0.4621172, -0.9051483, 0.9866143);
  EXPECT_FORMULA(erf(x), 0.5204999, -0.9661051, 0.9995930);
  EXPECT_FORMULA(sigmoid(x), 0.6224593, 0.1824255, 0.9241418);
  EXPECT_FORMULA(rowjit::relu(x), 0.5, 0, 2.5);
  EXPECT_FORMULA(1.0 * rowjit::isinf(1 / (x - 0.5)), 1, 0, 0);
  EXPECT_FORMULA(1.0 * rowjit::isnan(rowjit::sqrt(x)), 0, 1, 0);
  EXPECT_FORMULA(1.0 * rowjit::integer(x), 0, -1, 2);
  EXPECT_FORMULA(rowjit::pow(x, 2), 0.25, 2.25, 6.25);
  EXPECT_FORMULA(rowjit::maximum(x, 1), 1, 1, 2.5);
  EXPECT_FORMULA(rowjit::minimum(1, x), 0.5, -1.5, 1);
  EXPECT_FORMULA(max(x), 2.5);
  EXPECT_FORMULA(min(x), -1.5);
  EXPECT_FORMULA(sum(x), 1.5);
  EXPECT_FORMULA(prod(x), -1.875);
  EXPECT_FORMULA(mean(x), 0.5);
  EXPECT_FORMULA(1.0 * argmax(x), 2);
  EXPECT_FORMULA(cutoff(x, 1, 2), 0.5);
  EXPECT_FORMULA(take(x, 1), -1.5);
  EXPECT_FORMULA(cumsum(x), 0.5, -1, 1.5);
  EXPECT_FORMULA(cumprod(x), 0.5, -0.75, -1.875);
  EXPECT_FORMULA(suffix_sum(x), 1.5, 1, 2.5);
  EXPECT_FORMULA(sum_rows(2 * x), 1, -3, 5);
  EXPECT_FORMULA(gradient(x * x, x), 1, -3, 5);
  EXPECT_FORMULA(normalize(x + 1.5), 0.3333333, 0, 0.6666667);
}

Value silu(const Value& x) { return x * sigmoid(x); }

void check_builder() {
  using rowjit::Extent;
  rowjit::Builder b;
  const Value x = b.input("x", rowjit::InputOptions{std::nullopt, Extent::element});
  const Value group = b.input("group", {DType::i64, Extent::row});
  const Value gelu = b.input("gelu", {.per = Extent::column});
  const Value cast = b.input("cast", {.dtype = DType::f64, .per = Extent::call});
  Value clamp = x * gelu + group;
  clamp = clamp * cast + b.param("softplus", 0.5) + b.integer_param("top_k", 100);
  b.output("softmax", clamp);
  b.output("silu", app::silu(x), std::nullopt);
  b.output("place", 1.0 * (1000 * b.height() + 100 * b.row() + 10 * b.width() + b.col()));
  b.output("index", 10.0 * b.row_index() + b.element_index());
  b.output("count", sum(x > 0), DType::i32);

  Reals xs{0, 1, 2, -1};
  std::array<std::int64_t, 2> groups{10, 20};
  Reals weights{2, 3};
  double scale = 2;
  Call call(b.build("names"));
  call.bind("x", {xs.data(), DType::f64, {2, 2}}).bind("group", {groups.data(), DType::i64, {2}});
  call.bind("gelu", {weights.data(), DType::f64, {2}}).bind("cast", {&scale, DType::f64, {}});
  expect(call.op().name() == "names" && app::output_info(call, "count").dtype == DType::i32);
  expect_near(app::computed(call, "softmax"), {120.5, 126.5, 148.5, 134.5});
  expect_near(app::computed(call.set("softplus", 0).set("top_k", 0), "softmax"), {20, 26, 48, 34});
  expect_near(app::computed(call, "silu"), {0, 0.7310586, 1.7615942, -0.2689414});
  expect_near(app::computed(call, "place"), {2020, 2021, 2120, 2121});
  expect_near(app::computed(call, "index"), {0, 1, 12, 13});
}

void check_draws_in_programs() {
  rowjit::Builder b;
  const Value x = b.input("x");
  const Value seed = b.integer_param("seed", 0);
  const Value offset = b.integer_param("offset", 0);
  b.output("uniform", x + b.uniform());
  b.output("normal", x + b.normal());
  b.output("bits", x + b.random_bits());
  const Value high = rowjit::philox(seed, offset, b.element_index(), 0);
  const Value low = rowjit::philox(seed, offset, b.element_index(), 1);
  b.output("same_uniform", x + rowjit::to_uniform(high, low));
  b.output("quantile", x + rowjit::to_normal(high, low));
  b.output("below", x + rowjit::to_below(1000, high, low));

  Reals zeros(2);
  Call call(b.build("draws"));
  call.bind("x", {zeros.data(), DType::f64, {2}}).set("seed", 42).set("offset", 251);
  expect_near(app::computed(call, "uniform"), {0.4521239, 0.0389750});
  expect_near(app::computed(call, "normal"), {-0.5601405, 0.6229111});
  expect_near(app::computed(call, "bits"), {3964827916.0, 1072607959.0});
  expect_near(app::computed(call, "same_uniform"), {0.4521239, 0.0389750});
  expect_near(app::computed(call, "quantile"), {-0.1202971, -1.7627067});
  expect_near(app::computed(call, "below"), {452, 38});
}

void check_generators(const Path& folder) {
  using Words = std::array<std::uint32_t, 5>;
  Words words{};
  Call call(Op::builtin("random_bits"));
  call.bind("y", {words.data(), DType::u32, {5}});
  expect(rowjit::blocks_drawn(call) == 2);

  expect(rowjit::Generator().state() == RandomState{0, 0});
  rowjit::Generator generator({.seed = 42});
  expect(generator.skip(251) == RandomState{42, 0});
  const RandomState used = generator.reserve(call);
  expect(used.seed == 42 && used.offset == 251 && generator.state() != used);
  expect(generator.state() == RandomState{.seed = 42, .offset = 253});
  rowjit::interpret(call);
  expect(words == Words{1941857325, 167396271, 2900269403, 4283195850, 3624093114});

  // The known answer of Philox4x32-10 for a key and a counter of 0.
  rowjit::interpret(rowjit::draw_from(rowjit::draw_from_device(call, nullptr), {}));
  expect(words[0] == 0x6627e8d5 && words[3] == 0x9b00dbd8);

  std::ifstream file(folder / "generator.json");
  generator.restore(
      rowjit::load_random_state(std::string(std::istreambuf_iterator<char>(file), {})));
  expect(generator.state() == RandomState{0xfedcba9876543210, 0x8000000000000001});
  expect(rowjit::load_random_state(rowjit::save_random_state(used)) == used);

  // Users copy it to the device as two words.
  static_assert(sizeof(RandomState) == 16);
  static_assert(alignof(RandomState) == 16);
}

void check_patterns(const Path& folder) {
  using rowjit::CallPattern;
  using rowjit::Dimension;
  using rowjit::LayoutClass;
  const auto is_same = [](const Dimension& a, const Dimension& b) {
    return a.name == b.name && a.first == b.first && a.last == b.last;
  };
  const rowjit::SymbolicShape shape = rowjit::parse_shape("B,V=1..65536,7");
  expect(shape.size() == 3 && shape[0].name == "B" && shape[0].last == Dimension::kNoEnd);
  expect(is_same(shape[1], {"V", 1, 65536}) && is_same(shape[2], Dimension::of(7)));
  expect(is_same(shape[2], {.name = "", .first = 7, .last = 7}));
  expect(rowjit::parse_shape("scalar").empty());

  const Call norm(Op::builtin("rms_norm"));
  for (const CallPattern& pattern :
       {CallPattern{
            norm, DType::bf16, shape, LayoutClass::dense, {"weight", "y"}, {{"y", DType::f32}}},
        CallPattern{.call = norm,
        .dtype = DType::bf16,
        .shape = shape,
        .layout = LayoutClass::strided,
        .operands = {"weight", "y"},
        .dtypes = {{"y", DType::f32}}}}) {
    const Call call = pattern.at({2, 3, 7});
    expect(call.inputs_read() == Names{"x", "weight"});
    expect(app::output_info(call, "y").dtype == DType::f32);
    expect(app::output_info(call, "y").shape == Dims{2, 3, 7});
  }
  expect(CallPattern{norm}.dtype == DType::f32 && CallPattern{norm}.layout == LayoutClass::dense);

  const std::vector<CallPattern> all = rowjit::read_workload(folder / "workload.json");
  expect(all.size() == 13);
  expect(all.at(3).dtype == DType::bf16 && is_same(all.at(3).shape.at(0), {"B", 1, 64}));
  expect(all.at(5).call.op().name() == "softcap" && all.at(5).shape.at(0).first == 2661);
  expect(all.at(6).layout == LayoutClass::aligned && all.at(6).dtypes.at("lengths") == DType::i32);
  expect(all.at(6).operands == Names{"lengths", "y"});
  expect(all.at(7).layout == LayoutClass::contiguous);
  expect(app::output_info(all.at(7).at({64, 768}), "dweight").shape == Dims{768});
  expect(all.at(8).layout == LayoutClass::strided && all.at(8).call.axis() == 1);
  expect(app::output_info(all.at(8).at({8, 10, 32}), "loss").shape == Dims{8, 32});
  expect(app::output_info(all.at(9).at({}), "y").shape == Dims{4});
}

void check_engine_types() {
  using Kind = rowjit::LogEvent::Kind;
  for (const Kind kind : {Kind::disk_hit, Kind::compile, Kind::miss, Kind::warning}) {
    for (const rowjit::LogEvent& event :
         {rowjit::LogEvent{kind, "text", "name", 2},
          rowjit::LogEvent{.kind = kind, .message = "text", .kernel = "name", .seconds = 2}}) {
      expect(event.kind == kind && event.message == "text");
      expect(event.kernel == "name" && event.seconds == 2);
    }
  }
  for (const rowjit::EngineCounters& counters :
       {rowjit::EngineCounters{1, 2, 3, 4, 5, 6}, rowjit::EngineCounters{.hits = 1,
                                                  .general_calls = 2,
                                                  .disk_hits = 3,
                                                  .compiles = 4,
                                                  .disk_seconds = 5,
                                                  .compile_seconds = 6}}) {
    expect(counters.hits == 1 && counters.general_calls == 2 && counters.disk_hits == 3);
    expect(counters.compiles == 4 && counters.disk_seconds == 5 && counters.compile_seconds == 6);
  }
  for (const rowjit::Jit jit : {rowjit::Jit::on, rowjit::Jit::background, rowjit::Jit::off}) {
    const rowjit::EngineOptions options{"cache", 1024,         "dump",
                                        jit,     {{"a.json"}}, false,
                                        true,    false,        [](const rowjit::LogEvent&) {}};
    expect(options.cache_dir == "cache" && options.cache_max_bytes == 1024U);
    expect(options.dump_dir == "dump" && options.jit == jit && options.tuning->at(0) == "a.json");
    expect(!options.builtin_tuning && options.batch_invariant && !options.dependent_launch);
    expect(static_cast<bool>(options.log));
  }
  const rowjit::EngineOptions usual;
  expect(usual.builtin_tuning && !usual.batch_invariant && usual.dependent_launch);

  RandomState state;
  RandomState used;
  for (const rowjit::DeviceGenerator& generator :
       {rowjit::DeviceGenerator{&state, &used},
        rowjit::DeviceGenerator{.state = &state, .used = &used}}) {
    expect(generator.state == &state && generator.used == &used);
  }
  static_assert(std::is_same_v<rowjit::Stream, CUstream_st*>);
  static_assert(std::is_nothrow_move_constructible_v<rowjit::Engine>);
}

void check_engine(const Path& folder) {
  const Call call = softmax_without_data(4);
  for (const char* arch : {"sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"})
    expect(!rowjit::kernel_source(call, arch).empty());

  std::uint64_t compiles_logged = 0;
  rowjit::Engine configured({.cache_dir = "",
                             .cache_max_bytes = 1 << 20,
                             .dump_dir = std::nullopt,
                             .jit = rowjit::Jit::on,
                             .tuning = {{folder / "tuning.json"}},
                             .builtin_tuning = false,
                             .batch_invariant = false,
                             .dependent_launch = false,
                             .log = [&](const rowjit::LogEvent& event) {
                               if (event.kind == rowjit::LogEvent::Kind::compile) ++compiles_logged;
                             }});
  rowjit::Engine engine;
  engine = rowjit::Engine(std::move(configured));
  expect(engine.counters().hits == 0 && engine.counters().compiles == 0);

  app::where_there_is_a_gpu([&] {
    expect(!engine.source(call).empty());
    expect(engine.workspace_bytes(call) == engine.workspace_bytes(call, nullptr));
    engine.prepare(call);
    bool is_done = false;
    const rowjit::Progress progress = [&](std::size_t done, std::size_t total) {
      is_done = done == total;
    };
    engine.prepare(rowjit::read_workload(folder / "small_workload.json"), nullptr, progress);
    expect(is_done && compiles_logged > 0 && engine.counters().compiles == compiles_logged);
    engine.run(softmax_without_data(0));
  });
}

// These need device memory, so they are only compiled and linked.
RandomState serve(rowjit::Engine& engine, Call& call, rowjit::Generator& generator,
                  RandomState* on_device, rowjit::Stream stream) {
  engine.prepare(call, stream);
  engine.prepare({{Call(call.op()), DType::bf16, rowjit::parse_shape("B=1..64,128256")}});
  std::cout << engine.source(call, stream);
  engine.run(call.use_workspace(on_device + 2, engine.workspace_bytes(call, stream)), stream);
  engine.run(call, rowjit::DeviceGenerator{on_device});
  engine.run(call, rowjit::DeviceGenerator{on_device, on_device + 1}, stream);
  engine.run(draw_from_device(call, on_device + 1), stream);
  engine.run(draw_from(call, engine.run(call, generator)), stream);
  return engine.run(call, generator, stream);
}

}  // namespace app

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  try {
    const app::Path folder = argv[1];
    app::check_tensors();
    app::check_errors();
    app::check_calls(folder);
    app::check_functions();
    app::check_builder();
    app::check_draws_in_programs();
    app::check_generators(folder);
    app::check_patterns(folder);
    app::check_engine_types();
    app::check_engine(folder);
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
  return app::failures == 0 ? 0 : 1;
}
