#include "ir/parse.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "ir/functions.hpp"
#include "ir/lexer.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr int kDeepestNesting = 200;

struct Literal {
  Type type = Type::real;
  Number value;
};

class Parser {
 public:
  Parser(Graph& graph, std::string_view text, std::string_view file)
      : lexer_(text, file), token_(lexer_.next()), graph_(graph) {}

  NodeId formula(std::map<std::string_view, NodeId> names) {
    values_ = std::move(names);
    is_users_text_ = false;
    return expression();
  }

  Program parse(std::string_view name) {
    while (token_.kind != Token::Kind::text_end) {
      if (token_.kind != Token::Kind::line_end) statement();
      if (token_.kind == Token::Kind::text_end) break;
      if (token_.kind != Token::Kind::line_end)
        fail_expecting("an operator or the end of the line");
      advance();
    }
    return blame(token_, [&] { return graph_.finish(name); });
  }

 private:
  Token advance() { return std::exchange(token_, lexer_.next()); }

  bool accept(std::string_view text) {
    if (token_.text != text) return false;
    advance();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail_expecting(quote(text));
  }

  [[noreturn]] void fail_expecting(const std::string& wanted) const {
    std::string found = quote(token_.text);
    if (token_.kind == Token::Kind::line_end) found = "the end of the line";
    if (token_.kind == Token::Kind::text_end) found = "the end of the program";
    lexer_.fail(token_.offset, fmt::format("expected {}, but found {}", wanted, found));
  }

  // Runs `action`, and places an error that it reports at the token.
  template <class Action>
  std::invoke_result_t<Action> blame(const Token& token, Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (!is_users_text_) throw;
      lexer_.fail(token.offset, error.what());
    }
  }

  Token name() {
    if (token_.kind != Token::Kind::name) fail_expecting("a name");
    return advance();
  }

  Token new_name() {
    const Token token = name();
    blame(token, [&] { graph_.check_new_name(token.text); });
    if (values_.contains(token.text)) {
      lexer_.fail(token.offset,
                  fmt::format("{} is already defined; choose another name", quote(token.text)));
    }
    return token;
  }

  std::optional<DType> annotation() {
    if (!accept(":")) return std::nullopt;
    const Token token = name();
    return blame(token, [&] { return parse_dtype(token.text); });
  }

  void statement() {
    if (accept("input")) return input();
    if (accept("param")) return param();
    const bool is_output = accept("output");
    const Token target = new_name();
    if (!is_output && token_.kind == Token::Kind::name) {
      lexer_.fail(target.offset, fmt::format("unknown statement {}; {}", quote(target.text),
                                             suggest(target.text, {"input", "param", "output"})));
    }
    const std::optional<DType> dtype = is_output ? annotation() : std::nullopt;
    expect("=");
    const NodeId value = expression();
    if (is_output) blame(target, [&] { graph_.output(target.text, value, dtype); });
    values_[target.text] = value;
  }

  void input() {
    const Token target = new_name();
    Input input{std::string(target.text), annotation()};
    if (accept("per")) {
      const auto* found = std::ranges::find(kExtentNames, token_.text);
      if (found == kExtentNames.end()) fail_expecting("'row', 'column' or 'call'");
      input.extent = static_cast<Extent>(found - kExtentNames.begin());
      advance();
    }
    values_[target.text] = blame(target, [&] { return graph_.input(input); });
  }

  void param() {
    const Token target = new_name();
    const std::optional<DType> dtype = annotation();
    if (dtype && dtype != DType::i64)
      lexer_.fail(target.offset, "a param is a real number, or i64");
    expect("=");
    const bool is_negative = accept("-");
    const Token start = token_;
    const Literal number = literal(is_negative);
    if (dtype && number.type != Type::integer) lexer_.fail(start.offset, "expected an integer");
    const Param param{std::string(target.text), dtype ? Type::integer : Type::real,
                      dtype ? number.value : Number::of_real(number.value.as_real(number.type))};
    values_[target.text] = blame(target, [&] { return graph_.param(param); });
  }

  [[nodiscard]] bool is_at_literal() const {
    return token_.kind == Token::Kind::number || token_.text == "inf" || token_.text == "nan";
  }

  Literal literal(bool is_negative) {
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
    if (!real) lexer_.fail(token.offset, quote(token.text) + " is not a number that f64 can hold");
    return {Type::real, Number::of_real(std::isnan(*real) ? std::nan("") : *real)};
  }

  [[nodiscard]] const KindFacts* kind_here(Form form) const {
    for (const KindFacts& facts : all_kinds()) {
      if (facts.form == form && facts.name == token_.text) return &facts;
    }
    return nullptr;
  }

  NodeId expression(int above_precedence = 0) {
    NodeId left = operand();
    bool has_compared = false;
    for (const KindFacts* facts = kind_here(Form::infix);
         facts != nullptr && facts->precedence > above_precedence; facts = kind_here(Form::infix)) {
      const Token symbol = advance();
      if (facts->typing == Typing::comparison && std::exchange(has_compared, true)) {
        lexer_.fail(symbol.offset, "comparisons do not chain; nest where() instead");
      }
      const std::array operands{left, expression(facts->precedence)};
      left = blame(symbol, [&] { return graph_.apply(facts->kind, operands); });
    }
    return left;
  }

  NodeId operand() {
    const Token start = token_;
    if (++depth_ > kDeepestNesting) {
      lexer_.fail(start.offset,
                  fmt::format("expressions may nest at most {} deep", kDeepestNesting));
    }
    const bool is_negative = accept("-");
    NodeId value = 0;
    if (is_at_literal()) {
      const Literal number = literal(is_negative);
      value = blame(start, [&] { return graph_.constant(number.type, number.value); });
    } else if (is_negative) {
      const std::array operands{operand()};
      value = blame(start, [&] { return graph_.apply(Kind::negate, operands); });
    } else if (accept("+")) {
      value = operand();
    } else if (accept("(")) {
      value = expression();
      expect(")");
    } else {
      value = name_or_call();
    }
    --depth_;
    return value;
  }

  // A draw would not use a value that merely has the name.
  void check_draw(const Token& function) const {
    if (function.text != "uniform" && function.text != "normal" && function.text != "random_bits")
      return;
    for (const std::string_view name : {kSeed, kOffset}) {
      const auto found = values_.find(name);
      if (found != values_.end() && graph_[found->second].kind != Kind::input &&
          graph_[found->second].kind != Kind::param)
        lexer_.fail(function.offset,
                    fmt::format("a draw needs the name '{}'; choose another for the value", name));
    }
  }

  NodeId name_or_call() {
    if (token_.kind != Token::Kind::name) fail_expecting("a value");
    const KindFacts* leaf = kind_here(Form::leaf);
    const Token token = advance();
    if (accept("(")) {
      std::vector<NodeId> arguments;
      while (!accept(")")) {
        if (!arguments.empty() && !accept(",")) fail_expecting("',' or ')'");
        arguments.push_back(expression());
      }
      check_draw(token);
      return blame(token, [&] { return call_function(graph_, token.text, arguments); });
    }
    if (const auto found = values_.find(token.text); found != values_.end()) return found->second;
    if (leaf != nullptr && leaf->position) {
      return blame(token, [&] { return graph_.position(leaf->kind); });
    }
    std::vector<std::string> names{"col", "width", "row", "height"};
    for (const auto& [known, value] : values_) names.emplace_back(known);
    lexer_.fail(token.offset,
                fmt::format("unknown name {}; {}", quote(token.text), suggest(token.text, names)));
  }

  Lexer lexer_;
  Token token_;
  Graph& graph_;
  std::map<std::string_view, NodeId> values_;
  int depth_ = 0;
  bool is_users_text_ = true;
};

}  // namespace

Program parse_program(std::string_view text, std::string_view name, std::string_view file) {
  if (text.size() > kLargestProgramBytes) {
    fail_input("{} is larger than the limit of {} bytes", quote(file), kLargestProgramBytes);
  }
  const std::string clean = as_utf8(std::string(text), quote(file));
  Graph graph;
  return Parser(graph, clean, file).parse(name);
}

Program read_program(const std::filesystem::path& path, std::string_view name) {
  return parse_program(read_file(path, kLargestProgramBytes), name, path.string());
}

NodeId parse_formula(Graph& graph, std::string_view text,
                     std::map<std::string_view, NodeId> names) {
  return Parser(graph, text, "formula").formula(std::move(names));
}

}  // namespace rowjit
