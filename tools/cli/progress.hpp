// Progress on stderr: one line that is rewritten on a terminal, else a line every few seconds.
#pragma once

#include <cstddef>
#include <string>

#include "support/stopwatch.hpp"

namespace rowjit::cli {

class ProgressLine {
 public:
  // `what` follows the counts, as in "3 of 9 kernels".
  explicit ProgressLine(std::string what);
  ~ProgressLine() { end_line(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(std::size_t done, std::size_t total);

 private:
  void end_line();

  std::string what_;
  bool is_terminal_;
  bool is_line_open_ = false;
  Stopwatch stopwatch_;
  double next_at_ = 0;
};

}  // namespace rowjit::cli
