// Splits a program's text into tokens, and reports errors at their places in it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace rowjit {

inline constexpr const char* kHowConditionsCombine =
    "conditions combine with &, | and ~, as in (a > 0) & ~(b > 0)";

struct Token {
  enum class Kind { name, number, symbol, line_end, text_end };

  Kind kind = Kind::text_end;
  std::string_view text;
  std::size_t offset = 0;
};

// Comments are skipped, and so are line ends within parentheses.
class Lexer {
 public:
  Lexer(std::string_view text, std::string_view file) : text_(text), file_(file) {}

  Token next();

  // "file:line:column: message", with the line and a caret below it.
  [[nodiscard]] std::string placed(std::size_t offset, const std::string& message) const;
  [[noreturn]] void fail(std::size_t offset, const std::string& message) const;

 private:
  void skip_blanks();
  Token take(Token::Kind kind, std::size_t length);
  [[nodiscard]] std::size_t word_length(bool is_number) const;

  std::string_view text_;
  std::string_view file_;
  std::size_t at_ = 0;
  int open_parentheses_ = 0;
};

}  // namespace rowjit
