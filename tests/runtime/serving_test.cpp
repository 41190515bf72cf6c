// No compile at serving time: prepare, the JIT off, and compiles in the background.
#include <fmt/core.h>

#include <thread>

#include "compile/disk_cache.hpp"
#include "ops/check.hpp"
#include "runtime/fixture.hpp"
#include "support/files.hpp"
#include "support/stopwatch.hpp"

namespace rowjit::test {

TEST_CASE_METHOD(Gpu, "after prepare no shape of the pattern compiles or loads anything") {
  Engine engine(options);
  std::vector<std::size_t> steps;
  engine.prepare(softmaxes("B=1..40,N=100..128"), nullptr,
                 [&](std::size_t done, std::size_t total) { steps.push_back(total - done); });
  CHECK(steps == std::vector<std::size_t>{4, 3, 2, 1,
                                          0});  // Two ranges in two layouts, and the general one.
  for (std::int64_t width = 100; width <= 128; ++width)
    check_run(engine, DType::f32, {width - 99, width});
  const EngineCounters counters = engine.counters();
  CHECK((counters.compiles == 5 && counters.disk_hits == 0 && counters.hits == 29));
  check_bad_input(
      [&] {
        engine.prepare({{Call(Op::builtin("softmax")), DType::f32, {{"N", 9, 3}}}});
      },
      {"from 9 to 3"});
}

TEST_CASE_METHOD(Gpu, "with the JIT off a missing bucket runs the general kernel, and is counted") {
  Engine(options).prepare(softmaxes("4,64"));
  options.jit = Jit::off;
  Engine engine(options);
  check_run(engine, DType::f32, {4, 64});
  CHECK(engine.counters().general_calls == 0);
  for (const Dims& shape : {Dims{}, Dims{9, 3}, Dims{9, 3}, Dims{3, 1025}, Dims{1, kSplitWidth}})
    check_run(engine, DType::f32, shape);
  CHECK((engine.counters().general_calls == 5 && engine.counters().compiles == 0));
  CHECK(events(LogEvent::Kind::miss).size() == 4);
  check_error(Error::Cause::environment,
              [&] {
                check_run(engine, DType::f16, {4, 64});
              },
              {"JIT is off", "'softmax'", "x: f16", "precompile"});
  check_error(Error::Cause::environment,
              [&] {
                engine.prepare(planned("cumsum", DType::f32, {4, 64}));
              },
              {"'cumsum'"});

  options.jit = Jit::on;
  Engine(options).prepare(softmaxes("9,3"));
  engine.prepare(softmaxes("9,N=3..5"));
  check_run(engine, DType::f32, {9, 3});
  CHECK(engine.counters().general_calls == 5);
  check_contains(events(LogEvent::Kind::warning).at(0).message, {"lacks kernels of 'softmax'"});

  const std::string text = Op::builtin("softmax").text();
  options.jit = Jit::off;
  engine = Engine(options);
  check_error(Error::Cause::environment,
              [&] {
                engine.prepare(planned(Op::parse(text, "other"), DType::f32, {4, 64}));
              },
              {"'other'"});
  check_run(engine, DType::f32, {4, 64});
  options.cache_dir = directory / "none";
  engine = Engine(options);
  check_error(Error::Cause::environment,
              [&] {
                check_run(engine, DType::f32, {4, 64});
              },
              {"'softmax'", "cannot be read: No such file"});
}

TEST_CASE_METHOD(Gpu, "only with the JIT off does an entry of another compiler count") {
  Engine(options).prepare(planned("softmax", DType::f32, {4, 64}));
  const DiskCache cache(*options.cache_dir, 1 << 30);
  const CacheKey own = cache.entries().at(0).key;
  cache.store({own.request, std::string(16, '0')}, "no driver loads this");
  cache.store({own.request, std::string(16, '1')}, cache.read(own).value());
  std::filesystem::remove(cache.path_of(own));
  for (const Jit jit : {Jit::off, Jit::on}) {
    options.jit = jit;
    Engine engine(options);
    check_run(engine, DType::f32, {4, 64});
    CHECK(engine.counters().disk_hits == (jit == Jit::off ? 1 : 0));
  }
  CHECK(events(LogEvent::Kind::warning).size() == 1);
}

TEST_CASE_METHOD(Gpu, "batch invariance never runs the general kernel") {
  Engine(options).prepare(softmaxes("4,64"));
  options.batch_invariant = true;
  options.jit = Jit::off;
  Engine engine(options);
  check_error(Error::Cause::environment,
              [&] {
                check_run(engine, DType::f32, {4, 99});
              },
              {"no batch-invariant kernel of 'softmax'", "widths 97 to 112"});
  options.jit = Jit::background;
  check_bad_input([&] { const Engine refused(options); }, {"batch invariance", "background"});
}

TEST_CASE_METHOD(Gpu, "a miss runs a stand-in until its own has compiled") {
  Engine(options).prepare(softmaxes("1,8"));
  options.jit = Jit::background;
  Engine engine(options);
  check_run(engine, DType::f32, {5, 700});
  CHECK(engine.counters().general_calls == 1);
  for (const Stopwatch stopwatch; engine.counters().hits == 0 && stopwatch.seconds() < 120;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    check_run(engine, DType::f32, {5, 700});
  }
  // With several cores, the wide kernel may still be compiling.
  for (const Stopwatch stopwatch; engine.counters().compiles < 2 && stopwatch.seconds() < 120;)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  CHECK((engine.counters().hits == 1 && engine.counters().compiles == 2));

  Engine second(options);
  check_run(second, DType::f32, {5, 700});
  CHECK((second.counters().general_calls == 0 && second.counters().disk_hits == 1));
  check_run(second, DType::f32, {5, 300});
  check_contains(events(LogEvent::Kind::disk_hit).back().kernel, {"_1024_"});
  // It is destroyed with these still waiting.
  for (std::int64_t width = 8; width < 64; width += 8) check_run(second, DType::f32, {1, width});
}

TEST_CASE_METHOD(Gpu, "only a first call waits for its own kernel, and the next for a stand-in") {
  options.jit = Jit::background;
  Engine engine(options);
  check_run(engine, DType::f32, {5, 700});
  CHECK(engine.counters().general_calls == 0);
  for (const std::int64_t width : {7, 3000}) check_run(engine, DType::f32, {5, width});
  CHECK(engine.counters().general_calls == 2);
  for (const Stopwatch stopwatch; engine.counters().hits == 0 && stopwatch.seconds() < 120;)
    check_run(engine, DType::f32, {5, 3000});
  CHECK(engine.counters().hits == 1);
  CHECK_FALSE(events(LogEvent::Kind::miss).empty());

  // The cache has stand-ins now, but not the general kernel.
  options.jit = Jit::off;
  Engine without_jit(options);
  without_jit.prepare(planned("softmax", DType::f32, {5, 100}));
  check_run(without_jit, DType::f32, {5, 100});
  CHECK(without_jit.counters().general_calls == 1);
}

TEST_CASE_METHOD(Gpu, "the background finds a kernel on the disk, and compiles nothing for it") {
  Engine(options).prepare(softmaxes("5,3000"));
  Engine(options).prepare(planned("softmax", DType::f32, {5, 200}));
  options.jit = Jit::background;
  Engine engine(options);
  check_run(engine, DType::f32, {5, 7});
  const std::string own = engine.source(planned("softmax", DType::f32, {5, 200}));
  for (const Stopwatch stopwatch; engine.counters().hits == 0 && stopwatch.seconds() < 120;)
    check_run(engine, DType::f32, {5, 200});
  CHECK(engine.counters().hits == 1);
  CHECK(events(LogEvent::Kind::miss).size() == 1);
  for (const LogEvent& event : events(LogEvent::Kind::compile))
    CHECK((event.kernel.find("_256_") == std::string::npos ||
           own.find(event.kernel) != std::string::npos));
}

TEST_CASE_METHOD(Gpu, "threads that meet at a kernel on the disk all run that kernel") {
  Engine(options).prepare(planned("softmax", DType::f32, {5, 700}));
  options.jit = Jit::background;
  options.log = [](const LogEvent& /*event*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  };
  Engine engine(options);
  std::vector<std::future<void>> threads(4);
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      const ContextScope context;
      const Softmax softmax(DType::f32, {5, 700});
      engine.run(softmax.call());
      check_cuda(driver().cuStreamSynchronize(nullptr), "finish");
    });
  }
  for (std::future<void>& thread : threads) thread.get();
  CHECK((engine.counters().general_calls == 0 && engine.counters().compiles == 0));
}

TEST_CASE_METHOD(Gpu, "the caller's workspace takes the place of the pool") {
  Engine(options).prepare(softmaxes("1,8"));
  for (const Jit jit : {Jit::off, Jit::on}) {
    options.jit = jit;
    Engine engine(options);
    const Softmax softmax(DType::f32, {3, kSplitWidth});
    Call call = softmax.call();
    const DeviceBuffer workspace(engine.workspace_bytes(call));
    CHECK(engine.counters().compiles == 0);
    engine.run(call.use_workspace(workspace.data(), workspace.size()));
    CHECK(softmax.fault().empty());
    check_bad_input([&] { engine.run(call.use_workspace(workspace.data(), 16)); },
                    {"workspace has 16 bytes", "needs"});
    check_bad_input([&] { engine.run(call.use_workspace(check(softmax.call()).data[1], 1 << 20)); },
                    {"workspace overlaps 'y'"});
    check_bad_input([&] { call.use_workspace(workspace.data() + 4, 16); }, {"multiple of 16"});
    CHECK(engine.workspace_bytes(planned("softmax", DType::f32, {1, 8})) ==
          (jit == Jit::off ? 16 : 0));
  }
}

TEST_CASE("a cache precompiled for a saved target serves a machine without NVRTC") {
  require_gpu();
  const TemporaryDirectory directory;
  directory.write("gpu.json", rowjit_command(directory, "target", driver_prefix()).out);
  directory.write("w.json", R"({"version": 1, "workloads": [
      {"op": "softmax", "dtypes": ["f16"], "shapes": [["B=1..8", 4096]]}]})");
  REQUIRE(rowjit_command(directory, "precompile w.json --target gpu.json", "CUDA_VISIBLE_DEVICES=")
              .status == 0);
  const auto serve = [&](const std::string& call) {
    return rowjit_command(directory,
                          fmt::format("run {} --dtype f16 --device cuda {}", call,
                                      driver_prefix().empty() ? "--check" : "--output y=y.npy"),
                          driver_prefix() + "ROWJIT_JIT=0 ROWJIT_LOG=1 ROWJIT_NVRTC=none.so");
  };
  const Outcome own = serve("softmax --shape 8,4096");
  CHECK(own.status == 0);
  check_contains(own.err, {"found rowjit_softmax_f16_", "_4096_"});
  const Outcome other = serve("softmax --shape 20,30,7 --axis 1");
  CHECK(other.status == 0);
  check_contains(other.err, {"a stand-in", "_split_any_"});
  check_contains(serve("softmax --shape 20,201").err,
                 {"a stand-in", "found rowjit_softmax_f16_warp_256_"});
  const Outcome missing = serve("cumsum --shape 8,4096");
  CHECK(missing.status == 1);
  check_contains(missing.err, {"no kernel of 'cumsum'"});
}

}  // namespace rowjit::test
