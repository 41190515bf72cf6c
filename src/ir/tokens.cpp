#include "ir/tokens.hpp"

#include <cmath>

#include "support/text.hpp"

namespace rowjit {

bool Tokens::is_at_literal() const {
  return token_.kind == Token::Kind::number || token_.text == "inf" || token_.text == "nan";
}

bool Tokens::accept(std::string_view text) {
  if (token_.text != text) return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(quote(text));
}

Token Tokens::name() {
  if (!is_at_name()) fail_expecting("a name");
  return advance();
}

Literal Tokens::literal(bool is_negative) {
  if (!is_at_literal()) fail_expecting("a number");
  const Token token = advance();
  const std::string text = (is_negative ? "-" : "") + std::string(token.text);
  if (token.text.find_first_not_of("0123456789") == std::string_view::npos) {
    if (const auto integer = parse_number<std::int64_t>(text)) {
      // An integer has no negative zero.
      if (*integer != 0 || !is_negative) return {Type::integer, Number::of_integer(*integer)};
    }
  }
  const std::optional<double> real = parse_number<double>(text);
  if (!real)
    fail(token, quote(token.text) + " is not a number that f64 can hold, in decimal digits");
  return {Type::real, Number::of_real(std::isnan(*real) ? std::nan("") : *real)};
}

void Tokens::fail_expecting(const std::string& wanted) const {
  if (token_.text == "and" || token_.text == "or") fail(token_, kHowConditionsCombine);
  std::string found = quote(token_.text);
  if (token_.kind == Token::Kind::line_end) found = "the end of the line";
  if (token_.kind == Token::Kind::text_end) found = "the end of the program";
  fail(token_, fmt::format("expected {}, but found {}", wanted, found));
}

}  // namespace rowjit
