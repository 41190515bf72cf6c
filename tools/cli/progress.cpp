#include "cli/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "support/log.hpp"

namespace rowjit::cli {

ProgressLine::ProgressLine(std::string what)
    : what_(std::move(what)), is_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::show(std::size_t done, std::size_t total) {
  const double seconds = stopwatch_.seconds();
  if (done < total && seconds < next_at_) return;
  next_at_ = seconds + (is_terminal_ ? 0.1 : 2);
  std::string text = fmt::format("{} of {} {}", done, total, what_);
  if (done > 1 && done < total) {
    text += fmt::format(", about {:.0f} s left",
                        seconds / static_cast<double>(done) * static_cast<double>(total - done));
  }
  if (!is_terminal_) return log_line(text);
  static_cast<void>(std::fputs(("\rrowjit: " + text + "\033[K").c_str(), stderr));
  is_line_open_ = true;
  if (done == total) end_line();
}

void ProgressLine::end_line() {
  if (std::exchange(is_line_open_, false)) static_cast<void>(std::fputc('\n', stderr));
}

}  // namespace rowjit::cli
