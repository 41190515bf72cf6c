// The manual's examples in C++ and C, word for word: tests/python/test_manual.py sees to that.
#include <cmath>
#include <cstdlib>
#include <rowjit/rowjit.hpp>

#include "ops/entry.hpp"
#include "ops/rules.hpp"
#include "rowjit/rowjit.h"
#include "runtime/fixture.hpp"
#include "support/files.hpp"

namespace rowjit::test {
namespace {

// The examples make engines with no options, and name files in the working directory.
class Manual : public Gpu {
 public:
  Manual() {
    setenv("ROWJIT_CACHE_DIR", options.cache_dir->c_str(), 1);
    std::filesystem::current_path(directory.path());
  }
  ~Manual() {
    unsetenv("ROWJIT_CACHE_DIR");
    std::filesystem::current_path(before_);
  }
  Manual(const Manual&) = delete;
  Manual& operator=(const Manual&) = delete;

  void* zeros(std::size_t bytes) {
    void* data = buffers_.emplace_back(bytes).data();
    // The mock driver reads nothing, and the pages of a large buffer are slow to touch.
    if (mock_driver_directory().empty()) fill_bytes(data, 0, bytes);
    return data;
  }

  Tensor tensor(const Dims& shape) { return {zeros(4096), DType::f32, shape}; }

  // The mock driver computes nothing, so there it is only that a kernel was there to run.
  template <class Bits>
  void check_first(const Engine& engine, const void* output, Bits wanted) {
    CHECK(engine.counters().compiles > 0);
    Bits first{};
    copy_bytes(&first, output, sizeof first, stream);
    if (mock_driver_directory().empty()) CHECK(first == wanted);
  }

  CUstream stream = nullptr;

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
  std::vector<DeviceBuffer> buffers_;
};

}  // namespace

TEST_CASE_METHOD(Manual, "the manual: a first softmax") {
  void* logits = zeros(4096UL * 50257 * 2);
  void* probabilities = zeros(4096UL * 50257 * 2);

  rowjit::Engine engine;
  rowjit::Call call(rowjit::Op::builtin("softmax"));
  call.bind("x", {logits, rowjit::DType::bf16, {4096, 50257}});
  call.bind("y", {probabilities, rowjit::DType::bf16, {4096, 50257}});
  engine.run(call, stream);

  check_first<std::uint16_t>(engine, probabilities, 0x37a7);  // 1 / 50257
}

TEST_CASE_METHOD(Manual, "the manual: outputs, and a workspace") {
  const std::int64_t rows = 2;
  const std::int64_t width = 1 << 21;
  void* x = zeros(rows * width * 2);
  void* y = zeros(rows * 2);
  void* scratch = zeros(1 << 20);

  rowjit::Engine engine;
  const rowjit::Op op = rowjit::Op::builtin("logsumexp");

  rowjit::Call call(op);
  call.bind("x", {x, rowjit::DType::f16, {rows, width}}).set("keepdim", true);
  const rowjit::OutputInfo info = call.outputs().front();
  call.bind("y", {y, info.dtype, info.shape});
  engine.run(call, stream);

  const std::size_t bytes = engine.workspace_bytes(call);
  engine.run(call.use_workspace(scratch, bytes), stream);

  CHECK((info.shape == Dims{rows, 1} && bytes > 0));
  check_first<std::uint16_t>(engine, y, 0x4b47);  // log(2^21)
}

TEST_CASE_METHOD(Manual, "the manual: strides and tuning records") {
  const auto [n, c, h, w] = std::array<std::int64_t, 4>{2, 4, 3, 5};
  void* x = zeros(4096);
  void* y = zeros(4096);
  Call call(Op::builtin("softmax"));
  directory.write("tuned.json", R"({"version": 1, "tuned": []})");

  rowjit::Engine engine({.tuning = {{"tuned.json"}}});

  call.along(1);
  call.bind("x", {x, rowjit::DType::f16, {n, c, h, w}});
  call.bind("y", {y, rowjit::DType::f16, {n, c, h, w}, {c * h * 2 * w, h * 2 * w, 2 * w, 1}});

  engine.run(call, stream);
  check_first<std::uint16_t>(engine, y, 0x3400);  // 1 / 4
}

TEST_CASE_METHOD(Manual, "the manual: several axes") {
  const auto [n, c, h, w] = std::array<std::int64_t, 4>{2, 4, 3, 5};
  void* x = zeros(4096);
  void* y = zeros(4096);
  Engine engine;
  Call call(Op::parse("input x\noutput y = mean(x) + width"));

  call.along_axes({0, 2, 3});
  call.bind("x", {x, rowjit::DType::f32, {n, c, h, w}});
  call.bind("y", {y, rowjit::DType::f32, {c}});

  engine.run(call, stream);
  check_first<float>(engine, y, 30);
}

TEST_CASE_METHOD(Manual, "the manual: preparing") {
  Engine engine;
  const Op softmax = Op::builtin("softmax");
  const Softmax job(DType::f32, {2, 8});
  const Call& call = job.call();
  directory.write("serving.json", R"({"version": 1, "workloads": [
      {"op": "softmax", "dtypes": ["bf16"], "shapes": [[8, 128256]]}]})");
  std::size_t shown = 0;
  const Progress show_progress = [&](std::size_t done, std::size_t /*total*/) { shown = done; };

  engine.prepare(
      {{rowjit::Call(softmax), rowjit::DType::bf16, rowjit::parse_shape("B=1..64,128256")}});
  engine.prepare(rowjit::read_workload("serving.json"), stream, show_progress);
  engine.prepare(call);

  engine.run(call, stream);
  CHECK((shown == 2 && engine.counters().hits == 1 && job.fault().empty()));
}

TEST_CASE_METHOD(Manual, "the manual: gradients") {
  Engine engine;
  const Tensor x = tensor({4, 8}), dy = tensor({4, 8}), dx = tensor({4, 8});
  const Tensor weight = tensor({8}), dweight = tensor({8}), dbias = tensor({8});
  const Tensor mean = tensor({4}), rstd = tensor({4});
  fill_bytes(dbias.data, 0xff, 4);

  rowjit::Call backward(rowjit::Op::builtin("layer_norm").backward());
  backward.bind("x", x).bind("weight", weight).bind("mean", mean).bind("rstd", rstd).bind("dy", dy);
  engine.run(backward.bind("dx", dx).bind("dweight", dweight).bind("dbias", dbias), stream);

  check_first(engine, dbias.data, 0.0F);
}

TEST_CASE_METHOD(Manual, "the manual: ranks") {
  Engine engine;
  const auto [rank, ranks] = std::pair{0, 1};
  const Tensor x = tensor({4, 8}), target{zeros(32), DType::i64, {4}};
  Call call(Op::builtin("cross_entropy"));
  call.bind("x", x).bind("target", target).bind("loss", tensor({}));
  void* scratch = zeros(4096);
  int gathers = 0;
  const auto all_gather = [&](const void* send, void* receive, std::size_t bytes, CUstream on) {
    copy_bytes(receive, send, bytes, on);
    ++gathers;
  };

  const rowjit::ShardedCall sharded(call, {.rank = rank, .ranks = ranks});
  for (const rowjit::ShardStep& step : sharded.steps(scratch)) {
    if (const auto* gather = std::get_if<rowjit::AllGather>(&step)) {
      all_gather(gather->send, gather->receive, gather->bytes, stream);
    } else {
      engine.run(std::get<rowjit::Call>(step), stream);
    }
  }

  const Tensor dloss = tensor({}), dx = tensor({4, 8});
  const float upstream = 32;
  copy_bytes(dloss.data, &upstream, sizeof upstream);
  Call backward(call.op().backward());
  backward.bind("x", x).bind("target", target).bind("dloss", dloss).bind("dx", dx);
  const ShardedCall reusing(backward, sharded);
  check_bad_input([&] { return reusing.steps(zeros(4096)); }, {"scratch memory of its forward"});
  check_bad_input([&] { return ShardedCall(call, sharded); }, {"is not the backward call"});
  for (const ShardStep& step : reusing.steps(zeros(4096), scratch))
    engine.run(std::get<Call>(step), stream);
  CHECK((gathers == 1 && sharded.scratch_bytes() + reusing.scratch_bytes() < 4096));
  float first = 0;
  copy_bytes(&first, dx.data, sizeof first, stream);
  if (mock_driver_directory().empty()) CHECK(std::abs(first + 7) < 1e-5);
}

TEST_CASE_METHOD(Manual, "the manual: generators") {
  Engine engine;
  Call dropout(Op::builtin("dropout"));
  Call dropout_backward(dropout.op().backward());
  dropout.bind("x", tensor({4, 8})).bind("y", tensor({4, 8}));
  dropout_backward.bind("dy", tensor({4, 8})).bind("dx", tensor({4, 8}));
  {
    rowjit::Generator generator({.seed = 42});
    const rowjit::RandomState used = engine.run(dropout, generator, stream);
    engine.run(draw_from(dropout_backward, used), stream);

    CHECK((used == RandomState{42, 0} && generator.state() == RandomState{42, 8}));
  }
  auto* state = static_cast<RandomState*>(zeros(sizeof(RandomState)));
  auto* used = static_cast<RandomState*>(zeros(sizeof(RandomState)));

  engine.run(dropout, rowjit::DeviceGenerator{state, used}, stream);
  engine.run(draw_from_device(dropout_backward, used), stream);

  check_first<std::uint64_t>(engine, &state->offset, 8);
}

TEST_CASE_METHOD(Manual, "the manual: from C") {
  rowjit_op* op = nullptr;
  rowjit_call* call = nullptr;
  rowjit_engine* engine = nullptr;
  const std::int64_t shape[] = {2, 8};
  void* logits = zeros(32);
  void* probabilities = zeros(32);

  // NOLINTBEGIN(modernize-use-nullptr)
  rowjit_op_builtin("softmax", &op);
  rowjit_call_create(op, &call);
  rowjit_engine_create(NULL, &engine);
  rowjit_call_bind(call, "x", logits, ROWJIT_BF16, 2, shape, NULL);
  rowjit_call_bind(call, "y", probabilities, ROWJIT_BF16, 2, shape, NULL);
  if (rowjit_engine_run(engine, call, stream) != ROWJIT_OK) puts(rowjit_last_error());
  // NOLINTEND(modernize-use-nullptr)

  double compiles = 0;
  CHECK((rowjit_engine_counter(engine, "compiles", &compiles) == ROWJIT_OK && compiles == 1));
  check_cuda(driver().cuStreamSynchronize(stream), "finish the work on the GPU");
  rowjit_engine_destroy(engine);
  rowjit_call_destroy(call);
  rowjit_op_destroy(op);
}

TEST_CASE_METHOD(Manual, "the manual: the tutorial's last step") {
  const std::string page = read_file(ROWJIT_SOURCE_DIR "/docs/tutorial.md");
  for (const std::string name : {"gated_norm.rj", "decode.json"}) {
    const std::size_t start = page.rfind('\n', page.find(" " + name + "\n"));
    directory.write(name, page.substr(start, page.find("```", start) - start));
  }
  directory.write("tuned.json", R"({"version": 1, "tuned": []})");
  const std::int64_t rows = 3;
  void* x = zeros(rows * 4096 * 2);
  void* gate = x;
  void* weight = x;
  void* y = zeros(rows * 4096 * 2);

  rowjit::Engine engine({.tuning = {{"tuned.json"}}});
  engine.prepare(rowjit::read_workload("decode.json"), stream);
  rowjit::Call call(rowjit::Op::load("gated_norm.rj"));

  call.bind("x", {x, rowjit::DType::bf16, {rows, 4096}});
  call.bind("gate", {gate, rowjit::DType::bf16, {rows, 4096}});
  call.bind("weight", {weight, rowjit::DType::bf16, {4096}});
  call.bind("y", {y, rowjit::DType::bf16, {rows, 4096}});
  engine.run(call, stream);

  CHECK(engine.counters().hits == 1);
}

TEST_CASE("the manual: a program and an op of one's own") {
  rowjit::Builder b;
  const rowjit::Value x = b.input("x");
  const rowjit::Value eps = b.param("eps", 1e-6);
  b.output("y", x / sqrt(mean(x * x) + eps));
  const rowjit::Op rms = b.build("rms");

  using namespace rules;  // NOLINT(google-build-using-namespace)
  // clang-format off
  const std::vector<OpEntry> table{
    {.name = "softmin",
     .summary = "The softmax of -x / temperature.",
     .inputs = {floats("x"), optional(booleans("mask"))}, .outputs = {floats("y")},
     .settings = {finite("temperature", 1.0)},
     .body = [](OpWriter& op) {
       Value z = -op.input("x") / op.setting("temperature");
       if (op.has("mask")) z = where(op.input("mask"), z, -kInf);
       op.output("y", normalize(exp(z - max(z))));
     }},
  };
  // clang-format on

  const auto first_result = [](const Op& op) {
    std::array values{1.0, 7.0};
    const Tensor row{values.data(), DType::f64, {2}};
    interpret(Call(op).bind("x", row).bind("y", row));
    return values[0];
  };
  CHECK(std::abs(first_result(rms) - 0.2) < 1e-8);
  CHECK(std::abs(first_result(op_of(table[0])) - 1 / (1 + std::exp(-6))) < 1e-12);
}

}  // namespace rowjit::test
