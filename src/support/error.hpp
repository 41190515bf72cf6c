// Throws rowjit::Error with a formatted message that names the offending value and the mend.
#pragma once

#include <fmt/core.h>

#include <utility>

#include "rowjit/error.hpp"

namespace rowjit {

template <class... Args>
[[noreturn]] void fail_input(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Cause::input, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_environment(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Cause::environment, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_internal(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Cause::internal,
              "internal error: " + fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rowjit
