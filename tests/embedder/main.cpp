// A program that embeds rowjit, for the tests that need a process of its own.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "driver/context.hpp"
#include "driver/memory.hpp"
#include "runtime/precompile.hpp"
#include "support/log.hpp"

namespace rowjit {
namespace {

void run_softmax(Engine& engine, std::int64_t width) {
  const ContextScope context;
  const DeviceBuffer buffer(width * sizeof(float));
  const Tensor tensor{buffer.data(), DType::f32, {width}};
  engine.run(Call(Op::builtin("softmax")).bind("x", tensor).bind("y", tensor));
  check_cuda(driver().cuStreamSynchronize(nullptr), "finish");
}

void precompile_softmax() {
  CubinStore store({});
  precompile({{Call(Op::builtin("softmax")), DType::f32, parse_shape("4")}},
             {{target_named("sm_90")}}, store, {});
}

int run_after_fork() {
  Engine engine;
  precompile_softmax();
  const pid_t child = fork();
  int status = 0;
  if (child != 0) waitpid(child, &status, 0);
  run_softmax(engine, 100);
  std::puts(child == 0 ? "child ran" : "parent ran");
  return status == 0 ? 0 : 1;
}

// `has_run` says whether it is rowjit that has started the driver, or another library.
int run_after_late_fork(bool has_run) {
  Engine engine;
  if (has_run) {
    run_softmax(engine, 100);
  } else {
    std::string reason;
    CUresult (*start)(unsigned) = nullptr;
    SharedLibrary::open(kDriverLibrary, reason).value().resolve(start, "cuInit");
    start(0);
  }
  if (fork() != 0) return wait(nullptr) > 0 ? 0 : 1;
  try {
    run_softmax(engine, 100);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("was forked") != std::string_view::npos)
      std::puts("the error names the fork");
  }
  static_cast<void>(std::fflush(stdout));
  _exit(0);
}

// The child has none of the engine's threads, so it would wait for them in vain.
int replace_inherited_engine() {
  Engine engine({.jit = Jit::background});
  for (std::int64_t width = 100; engine.counters().general_calls == 0; width *= 2)
    run_softmax(engine, width);
  usleep(50000);  // The thread that has looked on the disk is then waiting for more to do.
  if (fork() != 0) return wait(nullptr) > 0 ? 0 : 1;
  alarm(20);
  engine = Engine();
  std::puts("replaced");
  static_cast<void>(std::fflush(stdout));
  _exit(0);
}

// The engine is older than NVRTC's own static objects, and so is destroyed after them. The general
// kernel comes from the disk, so that the compile that is under way is the engine's first. After
// a negative time it is another thread that exits.
int exit_while_compiling(int milliseconds) {
  static Engine engine({.jit = Jit::background});
  if (fork() == 0) {
    precompile_softmax();
    _exit(0);
  }
  wait(nullptr);
  for (const std::int64_t width : {100, 1000, 10000}) run_softmax(engine, width);
  usleep(std::abs(milliseconds) * 1000);
  std::puts("exiting");
  if (milliseconds < 0) std::thread([] { std::exit(0); }).join();
  return 0;
}

}  // namespace
}  // namespace rowjit

int main(int argc, char** argv) {
  try {
    if (argc == 2) {
      return std::string_view(argv[1]) == "fork" ? rowjit::run_after_fork()
                                                 : rowjit::replace_inherited_engine();
    }
    const int number = std::stoi(argv[2]);
    return std::string_view(argv[1]) == "exit" ? rowjit::exit_while_compiling(number)
                                               : rowjit::run_after_late_fork(number != 0);
  } catch (const std::exception& error) {
    rowjit::log_line(error.what());
    return 1;
  }
}
