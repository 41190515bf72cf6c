#include "lower/sizes.hpp"

#include <algorithm>

#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace rowjit {

Size::Size(std::vector<SizeRule>& rules, const SizeRule& rule) : rules_(&rules) {
  const auto same = std::ranges::find_if(rules, [&](const SizeRule& other) {
    return other.op == rule.op && other.a == rule.a && other.b == rule.b &&
           other.constant == rule.constant;
  });
  id_ = static_cast<SizeId>(same - rules.begin());
  if (same == rules.end()) rules.push_back(rule);
  if (rules.size() > SizeValues().size()) fail_internal("a module has too many size rules");
}

Size Size::named(std::string_view name) const {
  if (SizeRule& rule = (*rules_)[id_]; rule.op >= SizeRule::Op::add && rule.name.empty())
    rule.name = name;
  return *this;
}

Size Size::apply(SizeRule::Op op, const Size& other) const {
  using enum SizeRule::Op;
  const SizeRule& second = (*rules_)[other.id_];
  const bool scales = op == multiply || op == divide || op == divide_up;
  if (second.op == SizeRule::Op::constant && second.constant == (scales ? 1 : 0) &&
      (scales || op == add))
    return *this;
  return {*rules_, {op, id_, other.id_}};
}

void evaluate_sizes(const std::vector<SizeRule>& rules, const SizeInputs& inputs,
                    SizeValues& values) {
  const auto value_of = [&](const SizeRule& rule) -> std::int64_t {
    const std::int64_t& a = values[rule.a];
    const std::int64_t& b = values[rule.b];
    // clang-format off
    switch (rule.op) {
      case SizeRule::Op::constant: return rule.constant;
      case SizeRule::Op::rows: return inputs.rows;
      case SizeRule::Op::width: return inputs.width;
      case SizeRule::Op::rows_side_by_side: return inputs.rows_side_by_side;
      case SizeRule::Op::has_short_runs: return inputs.has_short_runs ? 1 : 0;
      case SizeRule::Op::rest: return inputs.rest;
      case SizeRule::Op::sets: return inputs.sets;
      case SizeRule::Op::resident_blocks: return inputs.resident_blocks;
      case SizeRule::Op::l2_bytes: return inputs.l2_bytes;
      case SizeRule::Op::add: return a + b;
      case SizeRule::Op::subtract: return a - b;
      case SizeRule::Op::multiply: return a * b;
      case SizeRule::Op::divide: return b == 0 ? 0 : a / b;
      case SizeRule::Op::divide_up: return b == 0 ? 0 : ceil_div(a, b);
      case SizeRule::Op::min: return std::min(a, b);
      case SizeRule::Op::max: return std::max(a, b);
    }
    // clang-format on
    return 0;
  };
  std::ranges::transform(rules, values.begin(), value_of);
}

}  // namespace rowjit
