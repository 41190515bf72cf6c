// Threads, contexts and graphs.
#include <atomic>
#include <future>
#include <latch>

#include "runtime/fixture.hpp"

namespace rowjit::test {

TEST_CASE_METHOD(Gpu, "16 threads with no context of their own share one compile") {
  options.cache_dir = "";
  Engine engine(options);
  std::vector<Softmax> jobs;
  std::vector<OwnedStream> streams;
  for (int i = 0; i < 16; ++i) {
    jobs.emplace_back(DType::f32, Dims{2, kSplitWidth + 4 * i});
    streams.push_back(i % 2 == 0 ? make_stream() : nullptr);
  }
  // The second time, a warm hit is each new thread's first CUDA call.
  for (int round = 0; round < 2; ++round) {
    std::latch start(16);
    std::vector<std::future<CUcontext>> threads(jobs.size());
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      threads[i] = std::async(std::launch::async, [&, i] {
        start.arrive_and_wait();
        for (int call = 0; call < 20; ++call) engine.run(jobs[i].call(), streams[i].get());
        return current_context();
      });
    }
    for (auto& thread : threads) CHECK(thread.get() == nullptr);
    for (const Softmax& job : jobs) CHECK(job.fault().empty());
  }
  CHECK(engine.counters().compiles == 1);
}

TEST_CASE_METHOD(Gpu, "a compile holds up no other kernel") {
  std::promise<void> is_compiling;
  std::promise<void> may_finish;
  std::atomic<int> compiles = 0;
  options.log = [&](const LogEvent& /*event*/) {
    if (++compiles != 2) return;
    is_compiling.set_value();
    may_finish.get_future().wait();
  };
  Engine engine(options);
  check_run(engine, DType::f32, {2, 8});
  const Softmax cold(DType::f32, {2, 99});
  auto thread = std::async(std::launch::async, [&] { engine.run(cold.call()); });
  is_compiling.get_future().wait();
  check_run(engine, DType::f32, {3, 8});
  may_finish.set_value();
  thread.get();
  CHECK(cold.fault().empty());
}

TEST_CASE_METHOD(Gpu, "one engine serves two contexts, and one that is destroyed and made again") {
  Engine engine(options);
  CUcontext primary = current_context();
  for (int life = 0; life < 3; ++life) {
    const OwnContext other;
    for (const std::int64_t width : {std::int64_t{100}, std::int64_t{300000}, kSplitWidth}) {
      std::optional<ContextScope> scope(other.get());
      const Softmax softmax(DType::f32, {2, width});
      const OwnedStream stream = make_stream();
      engine.run(softmax.call());
      CHECK(softmax.fault().empty());
      scope.reset();
      engine.run(softmax.call(), stream.get());
      CHECK(current_context() == primary);
      if (life > 0) check_run(engine, DType::f32, {2, width});
      scope.emplace(other.get());
      CHECK(softmax.fault().empty());
    }
  }
  CHECK(engine.counters().compiles == 3);
}

TEST_CASE_METHOD(Gpu, "a first call can be captured from any state of the caches") {
  const OwnedStream stream = make_stream();
  for (const std::int64_t width : {std::int64_t{100}, std::int64_t{50257}, kSplitWidth}) {
    const Softmax softmax(DType::f32, {2, width});
    const auto check_capture = [&](Engine& engine) {
      const CapturedGraph graph(stream.get(), [&] { engine.run(softmax.call(), stream.get()); });
      CHECK_FALSE(softmax.fault().empty());
      for (int replay = 0; replay < 2; ++replay) {
        graph.replay();
        CHECK(softmax.fault().empty());
      }
    };
    options.jit = width == 100 ? Jit::background : Jit::on;
    Engine cold(options);
    check_capture(cold);
    Engine warm(options);
    check_capture(warm);
    check_capture(warm);
    CHECK((cold.counters().compiles == 1 && cold.counters().general_calls == 0));
    CHECK((warm.counters().disk_hits == 1 && warm.counters().hits == 1));
  }
}

TEST_CASE_METHOD(Gpu, "a first call with a workspace leaves another thread's capture whole") {
  Engine engine(options);
  const Softmax captured(DType::f32, {2, 100});
  const Softmax beside(DType::f32, {2, kSplitWidth});
  const std::array streams{make_stream(), make_stream()};
  const CapturedGraph graph(streams[0].get(), [&] {
    engine.run(captured.call(), streams[0].get());
    std::async(std::launch::async, [&] { engine.run(beside.call(), streams[1].get()); }).get();
  });
  CHECK(beside.fault().empty());
  graph.replay();
  CHECK(captured.fault().empty());
}

}  // namespace rowjit::test
