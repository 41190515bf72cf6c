// What of the engine only a real GPU can show.
#include <algorithm>

#include "ops/check.hpp"
#include "ops/symbolic.hpp"
#include "ops/table.hpp"
#include "runtime/fixture.hpp"
#include "support/shape.hpp"
#include "tune/testbed.hpp"

namespace rowjit::test {

std::filesystem::path mock_driver_directory() { return {}; }

TEST_CASE_METHOD(Gpu, "every op's first call can be captured, also on the general kernel") {
  std::vector<CallPattern> patterns;
  for (const Op& op : builtin_ops()) {
    patterns.push_back({Call(op), usual_dtype(op.definition()), parse_shape("1,1")});
    for (const Setting& setting : op.definition().settings) {
      if (!setting.default_value) patterns.back().call.set(setting.name, 1);
    }
    if (op.definition().has_parts()) patterns.back().shape = parse_shape("1,2");
  }
  patterns.push_back(
      {Call(Op::parse("input x\noutput y = sum_rows(x)")), DType::f32, parse_shape("1,1")});
  Testbed testbed{Device(first_device())};
  for (const Jit jit : {Jit::on, Jit::off}) {
    options.jit = jit;
    Engine engine(options);
    for (CallPattern pattern : patterns) {
      const OpDefinition& op = pattern.call.op().definition();
      const std::int64_t width = (jit == Jit::on ? 1001 : 5001) * (op.has_parts() ? 2 : 1);
      if (op.shape_rule == ShapeRule::range) pattern.call.set("end", width);
      // An odd number of elements keeps an elementwise op from finding its first kernel again.
      Call call = pattern.at({jit == Jit::on ? 20 : 21, width});
      Problem problem = check_shapes(call);
      testbed.provide(problem);
      for (std::size_t i = 0; i < problem.program().operand_count(); ++i) {
        const std::string& name = problem.program().operand_name(i);
        Tensor tensor = *CallAccess::tensor(call, op.operand_index(name));
        tensor.data = problem.data[i];
        if (op.shape_rule == ShapeRule::range) tensor.shape = {width};
        call.bind(name, tensor);
      }
      // The testbed gave each part of an operand a buffer, but a call has one for them all.
      problem = check(call);
      const CapturedGraph graph(testbed.stream(), [&] { engine.run(call, testbed.stream()); });
      const Verdict verdict =
          testbed.verify(problem, op.accuracy, [&](const Problem&) { graph.replay(); });
      INFO(op.name << ": " << verdict.first_failure);
      CHECK(verdict.passed());
    }
    CHECK(engine.counters().general_calls == (jit == Jit::on ? 0 : patterns.size()));
    engine.prepare(patterns);
  }
}

TEST_CASE_METHOD(Gpu, "with dependent launch each call still sees the results of the last") {
  Builder builder;
  const Value x = builder.input("x");
  builder.output("y", x * 0 + max(x) + 1);
  const Op next = builder.build("next");
  Engine engine(options);
  const OwnedStream stream = make_stream();
  for (const Dims& shape : {Dims{64, 128}, Dims{3, 50257}, Dims{2000, 4096}, Dims{1, 2000000}}) {
    const DeviceBuffer buffer(byte_count(DType::f32, shape));
    fill_bytes(buffer.data(), 0, buffer.size());
    const Tensor tensor{buffer.data(), DType::f32, shape};
    const CapturedGraph graph(stream.get(), [&] {
      for (int i = 0; i < 200; ++i) {
        engine.run(Call(next).bind("x", tensor).bind("y", tensor), stream.get());
      }
    });
    graph.replay();
    std::vector<float> values(element_count(shape));
    copy_bytes(values.data(), buffer.data(), buffer.size());
    CHECK(std::count(values.begin(), values.end(), 200.0F) == std::ssize(values));
  }
}

TEST_CASE_METHOD(Gpu, "tensors of more than 2^32 elements") {
  constexpr std::int64_t kElements = (std::int64_t{1} << 32) + (1 << 22);
  try {
    const DeviceBuffer room(4 * kElements + (1 << 30));
  } catch (const Error& error) {
    skip(error.what());
  }
  Engine engine(options);
  Testbed testbed{Device(first_device())};
  for (const std::int64_t width : {1000000, 100, 1025, 4096, 50257}) {
    check_run(engine, DType::f16, {2, width});
    const Dims shape{kElements / width, width};
    Call call = planned("softmax", DType::f16, shape);
    Problem problem = check_shapes(call);
    testbed.provide(problem);
    call.bind("x", {problem.data[0], DType::f16, shape});
    call.bind("y", {problem.data[1], DType::f16, shape});
    const Verdict verdict =
        testbed.verify(problem, call.op().definition().accuracy,
                       [&](const Problem& /*same*/) { engine.run(call, testbed.stream()); });
    CHECK(verdict.first_failure.empty());
  }
}

TEST_CASE_METHOD(Gpu, "rows more than 2^32 elements apart, after a small call in the bucket") {
  constexpr std::int64_t kStride = (std::int64_t{1} << 30) + 8;
  std::optional<DeviceBuffer> buffer;
  try {
    buffer.emplace((4 * kStride + 4096) * 2);
  } catch (const Error& error) {
    skip(error.what());
  }
  Engine engine(options);
  const std::vector<std::uint16_t> zeros(1024);
  for (const std::int64_t stride : {std::int64_t{2048}, kStride}) {
    for (const int axis : {0, 1}) {
      for (int row = 0; row < 5; ++row)
        copy_bytes(buffer->data() + row * stride * 2, zeros.data(), 2048);
      const Tensor tensor{buffer->data(), DType::f16, {5, 1024}, {stride, 1}};
      engine.run(Call(Op::builtin("cumsum")).along(axis).bind("x", tensor).bind("y", tensor));
      engine.run(Call(Op::builtin("softmax")).along(axis).bind("x", tensor).bind("y", tensor));
      std::vector<std::uint16_t> last(1024);
      copy_bytes(last.data(), buffer->data() + 4 * stride * 2, 2048);
      CHECK(std::ranges::count(last, axis == 0 ? 0x3266 : 0x1400) == 1024);  // 1/5 and 1/1024.
    }
  }
  CHECK(engine.counters().compiles == 4);
}

TEST_CASE_METHOD(Gpu, "running out of GPU memory is an error with a mend") {
  check_error(Error::Cause::environment, [] { const DeviceBuffer buffer(std::size_t{1} << 46); },
              {"70368744177664 bytes", "CUDA_ERROR_OUT_OF_MEMORY", "smaller tensors"});
}

}  // namespace rowjit::test
