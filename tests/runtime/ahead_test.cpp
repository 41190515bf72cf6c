// Compiling ahead of the caller, and in helper processes.
#include <sys/wait.h>

#include <thread>

#include "compile/helpers.hpp"
#include "ops/check.hpp"
#include "runtime/fixture.hpp"
#include "runtime/pipeline.hpp"
#include "support/stopwatch.hpp"

namespace rowjit::test {
namespace {

template <class Test>
bool comes_true(Test test) {
  for (const Stopwatch stopwatch; !test() && stopwatch.seconds() < 60;)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return test();
}

CompileRequest softmax_request() {
  const Target target = target_named("sm_90");
  return compile_request(generate(check_shapes(planned("softmax", DType::f32, {4, 8})), target),
                         target);
}

}  // namespace

TEST_CASE_METHOD(Gpu, "the next kernels of growing widths are compiled before they are called") {
  options.compile_ahead = true;
  Engine engine(options);
  for (const std::int64_t width : {16, 20, 24, 28}) check_run(engine, DType::f32, {4, width});
  const std::string next = engine.source(planned("softmax", DType::f32, {4, 32}));
  const auto is_next = [&](const LogEvent& event) {
    return next.find(event.kernel) != std::string::npos;
  };
  const auto compiles_of_next = [&] {
    return std::ranges::count_if(events(LogEvent::Kind::compile), is_next);
  };
  REQUIRE(comes_true([&] { return compiles_of_next() == 1; }));
  check_run(engine, DType::f32, {4, 32});
  CHECK((compiles_of_next() == 1 && engine.counters().disk_hits == 0));
  CHECK(engine.counters().general_calls == 0);
}

TEST_CASE_METHOD(Gpu, "nothing is compiled ahead for fixed widths, or where that is turned off") {
  for (const bool is_on : {true, false}) {
    options.compile_ahead = is_on;
    options.cache_dir = "";
    Engine engine(options);
    for (const std::int64_t width : is_on ? Dims{20, 24, 28, 80} : Dims{16, 20, 24, 28})
      check_run(engine, DType::f32, {4, width});
    std::this_thread::sleep_for(std::chrono::milliseconds(700));
    CHECK(engine.counters().compiles == 4);
  }
}

TEST_CASE("a helper makes the same cubin, and ends when it has been idle") {
  CompileHelpers helpers(ROWJIT_COMMAND);
  const CompileRequest request = softmax_request();
  CHECK(helpers.compile(request).value().cubin == compile(request).cubin);
  CHECK_FALSE(helpers.compile({.name = "k", .source = "oops", .arch = 90}));
  CHECK(helpers.compile(request));
  const auto has_child = [] {
    siginfo_t unused;
    return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
  };
  CHECK(has_child());
  CHECK(comes_true([&] { return !has_child(); }));
}

TEST_CASE("a helper that is missing, or would compile in another way, is not asked again") {
  CompileRequest request = softmax_request();
  for (const char* command : {"/no/such/command", "/bin/true", ROWJIT_COMMAND}) {
    if (command == std::string_view(ROWJIT_COMMAND)) request.extra_options = {"-lineinfo"};
    CompileHelpers helpers(command);
    CHECK((helpers.are_usable() && !helpers.compile(request) && !helpers.are_usable()));
  }
}

TEST_CASE("a helper that has stopped is given up") {
  const TemporaryDirectory directory;
  directory.write("helper", "#!/bin/sh\nkill -STOP $$\n");
  std::filesystem::permissions(directory / "helper", std::filesystem::perms::owner_all);
  CompileHelpers helpers(directory / "helper", std::chrono::seconds(1));
  CHECK((!helpers.compile(softmax_request()) && !helpers.are_usable()));
}

TEST_CASE_METHOD(Gpu, "many compiles at once go on without a helper that fails") {
  options.compile_helper = "/bin/true";
  Engine engine(options);
  std::vector<std::future<void>> threads;
  for (std::int64_t width = 4; width <= 32; width += 4) {
    threads.push_back(std::async(std::launch::async, [&, width] {
      engine.prepare(planned("softmax", DType::f32, {4, width}));
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  CHECK(engine.counters().compiles == 8);
  check_contains(events(LogEvent::Kind::warning).at(0).message, {"/bin/true", "cannot compile"});
}

}  // namespace rowjit::test
