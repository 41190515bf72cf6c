// The one exception that rowjit throws, sorted by who must act on it.
#pragma once

#include <stdexcept>
#include <string>

namespace rowjit {

#pragma GCC visibility push(default)

class Error : public std::runtime_error {
 public:
  enum class Cause {
    input,        // The caller's program, tensors, settings or files are wrong.
    environment,  // The machine lacks something: a driver, NVRTC, memory, disk space.
    internal,     // A fault in rowjit.
  };

  Error(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}

  [[nodiscard]] Cause cause() const noexcept { return cause_; }

 private:
  Cause cause_;
};

#pragma GCC visibility pop

}  // namespace rowjit
