#include <cstdlib>

#include "ops/check.hpp"
#include "runtime/fixture.hpp"
#include "support/files.hpp"

#ifndef ROWJIT_SANITIZED  // A sanitizer has its own operator new.
namespace {
thread_local std::size_t allocations = 0;
}

// Counts what a warm call allocates.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
#endif

namespace rowjit::test {

TEST_CASE_METHOD(Gpu, "the engine compiles once for each dtype and bucket, and says so") {
  Engine engine(options);
  check_run(engine, DType::f32, {3, 1000});
  check_run(engine, DType::f32, {5, 1024});
  CHECK((engine.counters().compiles == 1 && engine.counters().hits == 1));
  check_run(engine, DType::f32, {3, 1001});
  check_run(engine, DType::bf16, {3, 1000});
  check_run(engine, DType::f32, {3, 1028});
  engine.run(planned("softmax", DType::f32, {0, 77}));
  CHECK(engine.counters().compiles == 4);

  const std::vector<LogEvent> compiles = events(LogEvent::Kind::compile);
  REQUIRE(compiles.size() == 4);
  check_contains(compiles[2].message, {"compiled rowjit_softmax_bf16", compiles[2].kernel});
  CHECK((compiles[0].seconds > 0 && engine.counters().compile_seconds > compiles[0].seconds));
}

#ifndef ROWJIT_SANITIZED
TEST_CASE_METHOD(Gpu, "a warm call allocates nothing, whatever its shape") {
  Engine engine(options);
  const Softmax softmax(DType::f32, {2, kSplitWidth});
  void* x = check(softmax.call()).data[0];
  Call call(Op::builtin("softmax"));
  const auto run_all = [&] {
    const std::size_t before = allocations;
    for (const Dims& shape : {Dims{7, 8}, Dims{3, 2, 30001}, Dims{2, kSplitWidth}}) {
      engine.run(call.bind("x", {x, DType::f32, shape}).bind("y", {x, DType::f32, shape}));
    }
    const Tensor slice{x, DType::f32, {5, 40}, {64, 1}};
    engine.run(Call(call.op()).bind("x", slice).bind("y", slice));
    return allocations - before;
  };
  CHECK(run_all() > 0);
  CHECK(run_all() == 0);
  check_cuda(driver().cuStreamSynchronize(nullptr), "finish");
}
#endif

TEST_CASE_METHOD(Gpu, "a second engine finds the kernel on disk, and repairs a damaged entry") {
  const auto compiles_of_new_engine = [&] {
    Engine engine(options);
    check_run(engine, DType::f16, {7, 300});
    CHECK(engine.counters().compiles + engine.counters().disk_hits == 1);
    return engine.counters().compiles;
  };
  CHECK(compiles_of_new_engine() == 1);
  const std::filesystem::path entry = *options.cache_dir / entries_of(*options.cache_dir).at(0);
  const std::string whole = read_file(entry);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 4;
  for (const std::string& damaged : {whole.substr(0, whole.size() / 2), std::string(), flipped}) {
    write_file(entry, damaged);
    CHECK(compiles_of_new_engine() == 1);
    CHECK(compiles_of_new_engine() == 0);
  }
  CHECK(entries_of(*options.cache_dir).size() == 1);
  CHECK(events(LogEvent::Kind::disk_hit).size() == 3);

  std::filesystem::rename(*options.cache_dir, directory / "moved");
  options.cache_dir = directory / "moved";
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

TEST_CASE_METHOD(Gpu, "a cache that cannot be written, or a log that throws, fails no call") {
  options.cache_dir = directory.write("file", "") / "cache";
  Engine engine(options);
  check_run(engine, DType::f32, {3, 8});
  check_run(engine, DType::f32, {3, 16});
  REQUIRE(events(LogEvent::Kind::warning).size() == 1);
  check_contains(events(LogEvent::Kind::warning)[0].message, {"not being cached", "file/cache"});

  options.log = [](const LogEvent& /*event*/) { throw std::runtime_error("broken"); };
  engine = Engine(options);
  check_run(engine, DType::f32, {3, 8});
}

}  // namespace rowjit::test
