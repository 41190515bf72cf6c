// Spells nodes as text with no more parentheses than their meaning needs. The printed form and
// CUDA share their operators and precedence.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/node.hpp"

namespace rowjit {

struct Expression {
  static constexpr int kAtom = 100;

  std::string text;
  int precedence = kAtom;
  int depth = 0;  // Of nested nodes; a writer names a deep expression to keep its lines short.
};

inline constexpr int kDeepestExpression = 6;

// A node of this kind over its operands. `spelling` is the function's name or the operator.
Expression spell(Kind kind, std::string_view spelling, const std::vector<Expression>& operands);

Expression spell_call(std::string_view function, const std::vector<Expression>& arguments);

// A number's digits, which bind like a negation if they start with a minus sign.
Expression literal(std::string digits);

// The shortest digits that read back as the same finite value, and not as an integer.
std::string real_digits(double value);
std::string real_digits(float value);

}  // namespace rowjit
