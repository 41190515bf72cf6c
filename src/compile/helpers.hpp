// Compiles in other processes. NVRTC parses under one lock for all of a process's threads, which
// takes a quarter of each compile, so more than a few threads gain nothing.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <future>
#include <list>
#include <mutex>
#include <optional>

#include "compile/nvrtc.hpp"
#include "support/descriptor.hpp"

namespace rowjit {

// The subcommand of rowjit that calls serve_compiles().
inline constexpr const char* kHelperCommand = "compile-helper";

// Answers the requests that come on standard input, until that ends.
void serve_compiles();

// Helpers start as they are needed, and end when they have been idle for a while.
class CompileHelpers {
 public:
  // With an empty path there are none. One that is silent for longer than `patience` has failed.
  explicit CompileHelpers(std::filesystem::path command,
                          std::chrono::seconds patience = std::chrono::seconds(20));
  ~CompileHelpers();
  CompileHelpers(const CompileHelpers&) = delete;
  CompileHelpers& operator=(const CompileHelpers&) = delete;

  [[nodiscard]] bool are_usable() const { return are_usable_; }

  // Nothing after any failure, so that the caller compiles it and sees the cause. It has no log.
  std::optional<Compiled> compile(const CompileRequest& request);

 private:
  using Clock = std::chrono::steady_clock;

  class Helper {
   public:
    Helper(const std::filesystem::path& command, std::chrono::seconds patience);
    ~Helper();
    Helper(const Helper&) = delete;
    Helper& operator=(const Helper&) = delete;

    std::optional<Compiled> compile(const CompileRequest& request);

    Clock::time_point last_use;

   private:
    Descriptor socket_;
    pid_t process_ = 0;
  };

  void end_idle_helpers();

  std::filesystem::path command_;
  std::chrono::seconds patience_;
  std::atomic<bool> are_usable_;
  std::mutex mutex_;
  std::condition_variable closing_;
  std::list<Helper> idle_;  // The one that was used last comes first.
  bool is_closing_ = false;
  bool is_watched_ = false;
  std::future<void> watcher_;
};

}  // namespace rowjit
