#include <algorithm>
#include <atomic>

#include "common/test.hpp"
#include "driver/context.hpp"
#include "driver/stream.hpp"
#include "ops/check.hpp"
#include "support/files.hpp"
#include "support/parallel.hpp"
#include "support/shape.hpp"
#include "tune/random_values.hpp"
#include "tune/testbed.hpp"

namespace rowjit::test {
namespace {

// A softmax with buffers of its own.
class Softmax {
 public:
  Softmax(DType dtype, const Dims& shape)
      : x_(byte_count(dtype, shape)), y_(x_.size()), call_(Op::builtin("softmax")) {
    copy_bytes(x_.data(), normal_values(dtype, element_count(shape), 1).data(), x_.size());
    fill_bytes(y_.data(), 0xff, y_.size());
    call_.bind("x", {x_.data(), dtype, shape}).bind("y", {y_.data(), dtype, shape});
  }

  [[nodiscard]] const Call& call() const { return call_; }

  [[nodiscard]] std::string fault() const {
    return verify_on_device(check(call_), call_.op().definition().accuracy, 1 << 22).first_failure;
  }

 private:
  DeviceBuffer x_;
  DeviceBuffer y_;
  Call call_;
};

struct Gpu {
  bool is_present = (require_gpu(), true);
  ContextScope context;
  TemporaryDirectory directory;
  EngineOptions options{.cache_dir = directory / "cache"};

  static void check_run(Engine& engine, DType dtype, const Dims& shape) {
    const Softmax softmax(dtype, shape);
    engine.run(softmax.call());
    CHECK(softmax.fault().empty());
  }
};

}  // namespace

TEST_CASE_METHOD(Gpu, "the engine compiles once for each dtype and bucket") {
  Engine engine(options);
  check_run(engine, DType::f32, {3, 1000});
  check_run(engine, DType::f32, {5, 1024});
  CHECK(engine.counters().compiles == 1);
  check_run(engine, DType::f32, {3, 1001});
  check_run(engine, DType::bf16, {3, 1000});
  check_run(engine, DType::f32, {3, 1028});
  CHECK(engine.counters().compiles == 4);
  engine.run(planned("softmax", DType::f32, {0, 77}).bind("y", {nullptr, DType::f32, {0, 77}}));
  CHECK(engine.counters().compiles == 4);
}

TEST_CASE_METHOD(Gpu, "a second engine finds the kernel on disk, and repairs a damaged entry") {
  const auto compiles_of_new_engine = [&] {
    Engine engine(options);
    check_run(engine, DType::f16, {7, 300});
    CHECK(engine.counters().compiles + engine.counters().disk_hits == 1);
    return engine.counters().compiles;
  };
  CHECK(compiles_of_new_engine() == 1);
  CHECK(compiles_of_new_engine() == 0);
  const std::filesystem::path entry = *options.cache_dir / entries_of(*options.cache_dir).at(0);
  std::filesystem::resize_file(entry, std::filesystem::file_size(entry) / 2);
  CHECK(compiles_of_new_engine() == 1);
  CHECK(compiles_of_new_engine() == 0);
}

TEST_CASE_METHOD(Gpu, "the dumped source is the source that the engine gives") {
  options.dump_dir = directory / "dump";
  Engine engine(options);
  const Softmax softmax(DType::bf16, {2, 50257});
  engine.run(softmax.call());
  CHECK(softmax.fault().empty());
  const std::vector<std::string> files = entries_of(*options.dump_dir);
  REQUIRE(files.size() == 1);
  CHECK(read_file(*options.dump_dir / files[0]) == engine.source(softmax.call()));
}

TEST_CASE_METHOD(Gpu, "threads with no context of their own share one compile") {
  Engine engine(options);
  std::vector<Softmax> jobs;
  std::vector<OwnedStream> streams;
  for (int i = 0; i < 16; ++i) {
    jobs.emplace_back(DType::f32, Dims{2, 2000000 + 4 * i});
    streams.push_back(i % 2 == 0 ? make_stream() : nullptr);
  }
  std::atomic<int> contexts_left_current = 0;
  parallel_for(jobs.size(), [&](std::size_t i) {
    engine.run(jobs[i].call(), streams[i].get());
    CUcontext current = nullptr;
    check_cuda(driver().cuCtxGetCurrent(&current), "get the context");
    if (current != nullptr) ++contexts_left_current;
  });
  CHECK(engine.counters().compiles == 1);
  CHECK(contexts_left_current == 0);
  for (const Softmax& job : jobs) CHECK(job.fault().empty());
}

TEST_CASE_METHOD(Gpu, "a first call can be captured in a graph, with a workspace too") {
  const OwnedStream stream = make_stream();
  for (const std::int64_t width : {100, 50257, 3000001}) {
    Engine engine(options);
    const Softmax softmax(DType::f32, {2, width});
    const CapturedGraph graph(stream.get(), [&] { engine.run(softmax.call(), stream.get()); });
    CHECK_FALSE(softmax.fault().empty());
    graph.replay();
    CHECK(softmax.fault().empty());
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
  Testbed testbed{Device(context.device())};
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
