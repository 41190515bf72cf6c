// A place among a program's tokens, with the steps and the errors that all parts of the parser
// share.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "ir/lexer.hpp"
#include "ir/node.hpp"
#include "support/error.hpp"

namespace rowjit {

struct Literal {
  Type type = Type::real;
  Number value;
};

// A copy goes on from the same place.
class Tokens {
 public:
  // With no file it is one of rowjit's own formulas, whose errors belong to whoever called that.
  Tokens(std::string_view text, std::optional<std::string_view> file)
      : lexer_(text, file.value_or("formula")), token_(lexer_.next()), is_users_(file) {}

  const Token& operator*() const { return token_; }
  const Token* operator->() const { return &token_; }
  [[nodiscard]] Token following() const { return Lexer(lexer_).next(); }

  [[nodiscard]] bool is_at_name() const { return token_.kind == Token::Kind::name; }
  [[nodiscard]] bool is_at_literal() const;
  [[nodiscard]] bool is_at_end_of_line() const { return token_.kind >= Token::Kind::line_end; }

  Token advance() { return std::exchange(token_, lexer_.next()); }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  Token name();
  Literal literal(bool is_negative);

  [[noreturn]] void fail(const Token& token, const std::string& message) const {
    lexer_.fail(token.offset, message);
  }
  [[nodiscard]] std::string placed(const Token& token, const std::string& message) const {
    return lexer_.placed(token.offset, message);
  }
  [[noreturn]] void fail_expecting(const std::string& wanted) const;

  // Runs `action`, and places an error that it reports at the token.
  template <class Action>
  std::invoke_result_t<Action> blame(const Token& token, Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (!is_users_) throw;
      fail(token, error.what());
    }
  }

 private:
  Lexer lexer_;
  Token token_;
  bool is_users_;
};

}  // namespace rowjit
