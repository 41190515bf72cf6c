// The functions that a program defines for itself. Each call adds the nodes of the body anew, so
// nothing after the parser knows of them.
#include <algorithm>

#include "ir/parse.hpp"
#include "ir/parser.hpp"
#include "support/dtype.hpp"
#include "support/text.hpp"

namespace rowjit {

void Parser::definition() {
  tokens_.expect("def");
  const Token name = tokens_.name();
  tokens_.blame(name, [&] { check_name(name.text); });
  tokens_.expect("(");
  std::vector<std::string_view> parameters;
  while (!tokens_.accept(")")) {
    if (!parameters.empty() && !tokens_.accept(",")) tokens_.fail_expecting("',' or ')'");
    const Token parameter = tokens_.name();
    tokens_.blame(parameter, [&] { check_name(parameter.text); });
    if (std::ranges::count(parameters, parameter.text) > 0)
      tokens_.fail(parameter, quote(parameter.text) + " stands twice; choose another name");
    parameters.push_back(parameter.text);
  }
  tokens_.expect(":");
  Function function{parameters, tokens_, name.offset};
  for (bool has_returned = false; !has_returned;) {
    while (tokens_->kind == Token::Kind::line_end) tokens_.advance();
    const std::string_view word = tokens_->text;
    if (word.empty() || word == "input" || word == "param" || word == "output" || word == "def")
      tokens_.fail_expecting(fmt::format("a return to end {}", name.text));
    has_returned = word == "return";
    while (!tokens_.is_at_end_of_line()) tokens_.advance();
  }
  function.bytes = tokens_->offset - name.offset;
  if (!text_.functions.emplace(name.text, std::move(function)).second)
    tokens_.fail(name, quote(name.text) + " is already a function; choose another name");
}

const Parser::Function* Parser::function_here() const {
  const auto found = text_.functions.find(tokens_->text);
  if (found == text_.functions.end() || tokens_.following().text != "(") return nullptr;
  return function_ == nullptr || found->second.start < function_->start ? &found->second : nullptr;
}

std::vector<NodeId> Parser::call(const Function& function) {
  go_deeper();
  const Token name = tokens_.advance();
  tokens_.expect("(");
  std::vector<Meaning> arguments;
  while (!tokens_.accept(")")) {
    if (!arguments.empty() && !tokens_.accept(",")) tokens_.fail_expecting("',' or ')'");
    arguments.push_back(argument());
  }
  if (const std::size_t wanted = function.parameters.size(); arguments.size() != wanted) {
    tokens_.fail(name, fmt::format("{} takes {} argument{}, not {}", name.text, wanted,
                                   wanted == 1 ? "" : "s", arguments.size()));
  }
  // Functions that each call the last one twice would otherwise take for ever.
  if ((text_.called_bytes += function.bytes) > kLargestProgramBytes) {
    tokens_.fail(name, fmt::format("with each call written out, a program may have {} bytes",
                                   kLargestProgramBytes));
  }
  Parser callee(text_, function.body);
  callee.program_ = program_ != nullptr ? program_ : this;
  callee.function_ = &function;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    callee.names_[function.parameters[i]] = {arguments[i]};
  std::vector<NodeId> results;
  try {
    results = callee.body();
  } catch (const Error& error) {
    if (function_ != nullptr) throw;
    fail_input("{}\n{}", error.what(), tokens_.placed(name, "the error is in this call"));
  }
  --text_.depth;
  return results;
}

NodeId Parser::only_result(const Function& function) {
  const Token name = *tokens_;
  const std::vector<NodeId> results = call(function);
  if (results.size() > 1) {
    tokens_.fail(name, fmt::format("{0} has {1} results; name them first, as in a, b = {0}(...)",
                                   name.text, results.size()));
  }
  return results.front();
}

// The name of a dtype counts as that, unless a value has it.
Parser::Meaning Parser::argument() {
  const std::string_view next = tokens_.following().text;
  if (!tokens_.is_at_name() || (next != "," && next != ")")) return expression();
  const Meaning* meaning = meaning_of(tokens_->text);
  const bool is_dtype = meaning != nullptr ? std::holds_alternative<DType>(*meaning)
                                           : dtype_named(tokens_->text).has_value();
  return is_dtype ? Meaning(dtype()) : Meaning(expression());
}

std::vector<NodeId> Parser::body() {
  while (!tokens_.accept("return")) {
    if (!tokens_.is_at_end_of_line()) assignment(false);
    end_statement();
  }
  std::vector<NodeId> results = expressions();
  end_statement();
  return results;
}

}  // namespace rowjit
