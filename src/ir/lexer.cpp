#include "ir/lexer.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr std::string_view kLineEnds = "\r\n";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";  // It comes with text copied from the web.
constexpr std::size_t kShownBytes = 100;                // On each side of a caret.

bool is_word_part(char c) { return is_identifier(std::string{'_', c}); }
bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; }

}  // namespace

Token Lexer::next() {
  skip_blanks();
  const std::string_view rest = text_.substr(at_);
  if (rest.empty()) return take(Token::Kind::text_end, 0);
  const char first = rest.front();
  if (kLineEnds.find(first) != std::string_view::npos) return take(Token::Kind::line_end, 1);
  if (is_digit(first) || (first == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    return take(Token::Kind::number, word_length(true));
  }
  if (is_word_part(first)) return take(Token::Kind::name, word_length(false));
  for (const std::string_view symbol : {"<=", ">=", "==", "!=", "<<", ">>", "//"}) {
    if (rest.starts_with(symbol)) return take(Token::Kind::symbol, 2);
  }
  if (rest.starts_with("**")) fail(at_, "there is no power operator; use pow(a, b)");
  if (first == '^')
    fail(at_,
         "there is no ^; for a power use pow(a, b), and for an exclusive or (a | b) & ~(a & b)");
  if (rest.starts_with("&&") || rest.starts_with("||") || first == '!')
    fail(at_, kHowConditionsCombine);
  if (std::string_view("+-*/%&|~<>=(),:[]").find(first) == std::string_view::npos) {
    const auto* end = std::find_if_not(rest.begin() + 1, rest.end(), continues_character);
    fail(at_, "unexpected character " + quote({rest.begin(), end}));
  }
  if (first == '(') ++open_parentheses_;
  if (first == ')') --open_parentheses_;
  return take(Token::Kind::symbol, 1);
}

void Lexer::skip_blanks() {
  while (at_ < text_.size()) {
    const char c = text_[at_];
    const bool is_line_end = kLineEnds.find(c) != std::string_view::npos;
    if (c == ' ' || c == '\t' || (is_line_end && open_parentheses_ > 0)) {
      ++at_;
    } else if (text_.substr(at_).starts_with(kNoBreakSpace)) {
      at_ += kNoBreakSpace.size();
    } else if (c == '#') {
      at_ = std::min(text_.find_first_of(kLineEnds, at_), text_.size());
    } else {
      return;
    }
  }
}

Token Lexer::take(Token::Kind kind, std::size_t length) {
  const Token token{kind, text_.substr(at_, length), at_};
  at_ += length;
  return token;
}

std::size_t Lexer::word_length(bool is_number) const {
  std::size_t end = at_ + 1;
  for (; end < text_.size(); ++end) {
    const char c = text_[end];
    const bool is_exponent_sign =
        (c == '+' || c == '-') && (text_[end - 1] == 'e' || text_[end - 1] == 'E');
    if (!is_word_part(c) && !(is_number && (c == '.' || is_exponent_sign))) break;
  }
  return end - at_;
}

void Lexer::fail(std::size_t offset, const std::string& message) const {
  fail_input("{}", placed(offset, message));
}

std::string Lexer::placed(std::size_t offset, const std::string& message) const {
  std::size_t line = 1;
  std::size_t start = 0;
  for (std::size_t i = 0; i < offset; ++i) {
    if (text_[i] != '\n' && text_[i] != '\r') continue;
    if (text_[i] == '\r' || i == 0 || text_[i - 1] != '\r') ++line;
    start = i + 1;
  }
  const auto characters = [&](std::size_t from) {
    const std::string_view part = text_.substr(from, offset - from);
    return part.size() - std::ranges::count_if(part, continues_character);
  };
  const std::size_t first = std::max(start, offset - std::min(offset, kShownBytes));
  const std::size_t end = std::min(text_.find_first_of(kLineEnds, offset), offset + kShownBytes);
  std::string shown(text_.substr(first, end - first));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, ' ');
  return fmt::format("{}:{}:{}: {}\n  {}\n  {}^", printable(file_), line, characters(start) + 1,
                     message, shown, std::string(characters(first), ' '));
}

}  // namespace rowjit
