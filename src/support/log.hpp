// Messages on stderr.
#pragma once

#include <cstdio>
#include <string>

namespace rowjit {

// One write for the whole line, so that those of several threads do not mix.
inline void log_line(const std::string& message) {
  static_cast<void>(std::fputs(("rowjit: " + message + "\n").c_str(), stderr));
}

inline void log_warning(const std::string& message) { log_line("warning: " + message); }

}  // namespace rowjit
