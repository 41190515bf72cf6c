// Lines of source with their indentation.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

namespace rowjit {

class Code {
 public:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    add(fmt::format(format, std::forward<Args>(args)...));
  }

  // Starts a new group of lines, with a comment if one is given.
  void paragraph(const std::string& comment = "") {
    if (!starts_group_) add("");
    if (!comment.empty()) line("// {}", comment);
  }

  // The lines between these two are indented.
  void open(const std::string& text) {
    add(text);
    ++depth_;
    starts_group_ = true;
  }
  void close(const std::string& text = "}") {
    --depth_;
    add(text);
  }

  void close_silently() { --depth_; }

  void block(const std::string& opening, const Code& body, const std::string& closing) {
    open(opening);
    for (const std::string& text : body.lines_) add(text);
    close(closing);
  }

  [[nodiscard]] bool empty() const { return lines_.empty(); }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const std::string& text : lines_) (all += text) += '\n';
    return all;
  }

 private:
  void add(const std::string& text) {
    lines_.push_back(text.empty() ? text : std::string(2 * depth_, ' ') + text);
    starts_group_ = text.empty();
  }

  std::vector<std::string> lines_;
  std::size_t depth_ = 0;
  bool starts_group_ = true;
};

}  // namespace rowjit
