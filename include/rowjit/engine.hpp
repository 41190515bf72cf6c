// Runs calls on the GPU, compiling one kernel for each bucket of shapes as it is first needed.
//
//   rowjit::Engine engine;
//   engine.run(rowjit::Call(softmax).bind("x", x).bind("y", y), stream);
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "rowjit/op.hpp"

struct CUstream_st;

namespace rowjit {

// The same type as CUstream and cudaStream_t.
using Stream = CUstream_st*;

struct EngineOptions {
  // Where compiled kernels are kept; an empty path keeps none. Unset: ROWJIT_CACHE_DIR, else
  // $XDG_CACHE_HOME/rowjit, else ~/.cache/rowjit.
  std::optional<std::filesystem::path> cache_dir = {};

  // Where each kernel's source is saved as it is first used. Unset: ROWJIT_DUMP_DIR, else nowhere.
  std::optional<std::filesystem::path> dump_dir = {};

  // Whether schedules may use programmatic dependent launch on GPUs that have it.
  bool dependent_launch = true;
};

struct EngineCounters {
  std::uint64_t disk_hits = 0;
  std::uint64_t compiles = 0;
};

// Safe to use from many threads. Nothing touches the driver or NVRTC before the first call.
class Engine {
 public:
  explicit Engine(const EngineOptions& options = {});
  ~Engine();
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Enqueues the call on the stream and returns. Its tensors are in device memory. It runs in the
  // stream's context; for a default stream that is the current context, or, if there is none,
  // the primary context of device 0.
  void run(const Call& call, Stream stream = nullptr);

  // Compiles and loads what `run` would need for this call, and launches nothing.
  void prepare(const Call& call, Stream stream = nullptr);

  // The CUDA source of the kernel that `run` uses for this call.
  [[nodiscard]] std::string source(const Call& call, Stream stream = nullptr);

  [[nodiscard]] EngineCounters counters() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// The CUDA source for a call on an architecture such as "sm_90". It needs no GPU and no NVRTC,
// and the tensors' data may be null.
std::string kernel_source(const Call& call, std::string_view arch);

// Computes a call in float64 on the CPU, rounding once at the store. Its tensors are in host
// memory. This is the reference that kernels are checked against; it is not fast.
void interpret(const Call& call);

}  // namespace rowjit
