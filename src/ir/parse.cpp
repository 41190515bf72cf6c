#include "ir/parse.hpp"

#include <algorithm>

#include "ir/parser.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace rowjit {

Program Parser::program(std::string_view name) {
  while (tokens_->kind != Token::Kind::text_end) {
    if (!tokens_.is_at_end_of_line()) statement();
    end_statement();
  }
  return tokens_.blame(*tokens_, [&] { return graph_.finish(name); });
}

NodeId Parser::formula(const std::map<std::string_view, NodeId>& names) {
  for (const auto& [name, node] : names) names_[name] = {node};
  return expression();
}

void Parser::statement() {
  if (tokens_.accept("input")) return input();
  if (tokens_.accept("param")) return param();
  // A value may have the name def too.
  if (tokens_->text == "def" && tokens_.following().kind == Token::Kind::name) return definition();
  assignment(tokens_.accept("output"));
}

void Parser::end_statement() {
  if (!tokens_.is_at_end_of_line()) tokens_.fail_expecting("an operator or the end of the line");
  tokens_.advance();
}

void Parser::assignment(bool is_output) {
  std::vector<Target> targets;
  do {
    const Token name = new_name();
    if (!is_output && tokens_.is_at_name()) {
      tokens_.fail(name, fmt::format("unknown statement {}; {}", quote(name.text),
                                     suggest(name.text, {"input", "param", "output", "def"})));
    }
    targets.push_back({name, is_output ? annotation() : std::nullopt});
  } while (tokens_.accept(","));
  const Token sign = *tokens_;
  tokens_.expect("=");
  if (is_output && targets.size() == 1 && is_at_parts()) return output_in_parts(targets.front());
  const std::vector<NodeId> values = expressions();
  if (values.size() != targets.size()) {
    tokens_.fail(sign, fmt::format("the names before = number {}, but the values after it {}",
                                   targets.size(), values.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Token& name = targets[i].name;
    if (is_output)
      tokens_.blame(name, [&] { graph_.output(name.text, values[i], targets[i].dtype); });
    if (!names_.emplace(name.text, Binding{values[i], name.offset}).second)
      tokens_.fail(name, quote(name.text) + " stands twice; choose another name");
  }
}

void Parser::input() {
  const Token name = new_name();
  Input input{std::string(name.text), {}};
  if (tokens_.accept("[")) {
    input.index = tokens_.name().text;
    tokens_.expect("]");
  }
  input.dtype = annotation();
  if (tokens_.accept("per")) {
    const auto* found = std::ranges::find(kExtentNames, tokens_->text);
    if (found == kExtentNames.end())
      tokens_.fail_expecting("'row', 'column', 'group', 'pick' or 'call'");
    input.extent = static_cast<Extent>(found - kExtentNames.begin());
    tokens_.advance();
    if (input.extent == Extent::group) input.group = group_size();
    if (input.extent == Extent::pick) {
      if (!tokens_.accept("=")) tokens_.fail_expecting("'=' and a number, as in pick=8");
      const Token start = *tokens_;
      const NodeId count = operand();
      input.picks = tokens_.blame(start, [&] { return graph_.picks_counted_by(count); });
    }
  }
  if (tokens_.accept("=")) {
    input_in_parts(name, input);
  } else {
    names_[name.text] = {tokens_.blame(name, [&] { return graph_.input(input); }), name.offset};
  }
  if (tokens_->text == "[" || tokens_->text == ":" || tokens_->text == "per") {
    tokens_.fail(*tokens_,
                 "this is out of order; an input's clauses go as in "
                 "input w[slot]: f32 per column = halves(a, b)");
  }
}

void Parser::param() {
  const Token name = new_name();
  const std::optional<DType> dtype = annotation();
  if (dtype && dtype != DType::i64) tokens_.fail(name, "a param is a real number, or i64");
  tokens_.expect("=");
  const bool is_negative = tokens_.accept("-");
  const Token start = *tokens_;
  const Literal number = tokens_.literal(is_negative);
  if (dtype && number.type != Type::integer) tokens_.fail(start, "expected an integer");
  const Param param{std::string(name.text), dtype ? Type::integer : Type::real,
                    dtype ? number.value : Number::of_real(number.value.as_real(number.type))};
  names_[name.text] = {tokens_.blame(name, [&] { return graph_.param(param); }), name.offset};
}

// A function's own names may hide those of the program.
Token Parser::new_name() {
  const Token token = tokens_.name();
  tokens_.blame(token, [&] {
    function_ != nullptr ? check_name(token.text) : graph_.check_new_name(token.text);
  });
  if (names_.contains(token.text))
    tokens_.fail(token, quote(token.text) + " is already defined; choose another name");
  return token;
}

std::optional<DType> Parser::annotation() {
  return tokens_.accept(":") ? std::optional(dtype()) : std::nullopt;
}

Program parse_program(std::string_view text, std::string_view name, std::string_view file) {
  if (text.size() > kLargestProgramBytes) {
    fail_input("{} is larger than the limit of {} bytes", quote(file), kLargestProgramBytes);
  }
  const std::string clean = as_utf8(std::string(text), quote(file));
  Graph graph;
  Parser::Text shared{graph};
  return Parser(shared, {clean, file}).program(name);
}

Program read_program(const std::filesystem::path& path, std::string_view name) {
  return parse_program(read_file(path, kLargestProgramBytes), name, path.string());
}

NodeId parse_formula(Graph& graph, std::string_view text,
                     const std::map<std::string_view, NodeId>& names, std::int32_t group) {
  Parser::Text shared{graph, group};
  return Parser(shared, {text, std::nullopt}).formula(names);
}

}  // namespace rowjit
