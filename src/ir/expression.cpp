#include "ir/expression.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace rowjit {
namespace {

std::string binding_above(const Expression& operand, int precedence) {
  return operand.precedence > precedence ? operand.text : "(" + operand.text + ")";
}

std::string with_point(const std::string& digits) {
  return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace

Expression spell(Kind kind, std::string_view spelling, const std::vector<Expression>& operands) {
  const KindFacts& facts = facts_of(kind);
  Expression call = spell_call(spelling, operands);
  const int depth = call.depth;
  const int precedence = facts.precedence;
  if (facts.form == Form::prefix) {
    return {std::string(spelling) + binding_above(operands[0], precedence), precedence, depth};
  }
  if (facts.form == Form::infix) {
    // Arithmetic groups from the left; comparisons do not chain.
    const int left = facts.typing == Typing::comparison ? precedence : precedence - 1;
    return {fmt::format("{} {} {}", binding_above(operands[0], left), spelling,
                        binding_above(operands[1], precedence)),
            precedence, depth};
  }
  return call;
}

Expression spell_call(std::string_view function, const std::vector<Expression>& arguments) {
  int depth = 0;
  std::vector<std::string> texts;
  for (const Expression& argument : arguments) {
    depth = std::max(depth, argument.depth + 1);
    texts.push_back(argument.text);
  }
  return {fmt::format("{}({})", function, join(texts, ", ")), Expression::kAtom, depth};
}

Expression literal(std::string digits) {
  const bool is_negative = digits.starts_with('-');
  return {std::move(digits), is_negative ? facts_of(Kind::negate).precedence : Expression::kAtom};
}

std::string real_digits(double value) { return with_point(fmt::format("{}", value)); }

std::string real_digits(float value) { return with_point(fmt::format("{}", value)); }

}  // namespace rowjit
