#include "codegen/values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "codegen/names.hpp"
#include "support/dtype.hpp"

namespace rowjit {

ValueWriter::ValueWriter(const Signature& signature, std::set<NodeId> keep, Code& kernel)
    : program_(*signature.program),
      compute_(signature.compute),
      keep_(std::move(keep)),
      kernel_(kernel),
      uses_(use_counts(program_)) {}

Expression ValueWriter::value(NodeId id) {
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  if (const auto found = known_in_pass_.find(id); found != known_in_pass_.end()) {
    return found->second;
  }
  Expression expression = compute(id);
  if (keep_.contains(id)) return keep(id, expression);
  const bool is_shared = uses_[id] > 1 || !varies_along_row(program_[id].level);
  if (expression.depth > (is_shared ? 0 : kDeepestExpression)) return name(id, expression);
  return expression;
}

Expression ValueWriter::evaluated(NodeId id) {
  Expression expression = value(id);
  return expression.text == value_name(program_, id) || known_.contains(id) ? expression
                                                                            : name(id, expression);
}

Expression ValueWriter::provisional_exp(const RescaledSum& match, const std::string& pivot) {
  const Expression difference =
      spell(Kind::subtract, "-", {value(program_[match.max].slots[0]), {pivot}});
  const Expression exp = spell(Kind::exp, facts_of(Kind::exp).cuda, {difference});
  return keep_.contains(match.exp) ? keep(match.exp, exp) : exp;
}

void ValueWriter::rescale_kept_exp(const RescaledSum& match, const std::string& warp_max) {
  if (!keep_.contains(match.exp)) return;
  const std::string factor = value_name(program_, match.exp) + "_factor";
  kernel_.line("const Real {} = rescale_factor({}, {});", factor, warp_max,
               value_name(program_, match.max));
  known_[match.exp] = spell(Kind::multiply, "*", {known_[match.exp], {factor}});
}

void ValueWriter::close_pass() {
  kernel_.block("tile.for_each([&](int i) {", pass_, "});");
  pass_ = {};
  known_in_pass_.clear();
}

Expression ValueWriter::compute(NodeId id) {
  const Node& node = program_[id];
  if (node.is_reduction()) return {value_name(program_, id)};
  switch (node.kind) {
    case Kind::input:
      return {view_name(program_, node.index()) + "[i]", Expression::kAtom, 1};
    case Kind::param:
      return {param_name(node.index())};
    case Kind::constant:
      return constant(node);
    case Kind::col:
      return {"tile.column(i)"};
    case Kind::width:
      return {"width"};
    case Kind::convert:
      return spell(node.kind, fmt::format("static_cast<{}>", cuda_type(node.type)),
                   {value(node.slots[0])});
    default:
      break;
  }
  if (node.kind == Kind::divide && varies_along_row(node.level) &&
      !varies_along_row(program_[node.slots[1]].level)) {
    return divide_by_row_value(node);
  }
  std::vector<Expression> operands;
  for (const NodeId operand : node.operands()) operands.push_back(value(operand));
  return spell(node.kind, facts_of(node.kind).cuda, operands);
}

Expression ValueWriter::constant(const Node& node) const {
  if (node.type == Type::integer) {
    // The lowest integer has no literal.
    const std::int64_t integer = node.payload.integer();
    if (integer == std::numeric_limits<std::int64_t>::min()) return {"Max::identity<i64>()"};
    return literal(fmt::format("{}LL", integer));
  }
  const double real = round_to(compute_, node.payload.real());
  if (std::isnan(real)) return {"not_a_number<Real>()"};
  if (std::isinf(real)) return literal(real < 0 ? "-infinity<Real>()" : "infinity<Real>()");
  return literal(compute_ == DType::f64 ? real_digits(real)
                                        : real_digits(static_cast<float>(real)) + "F");
}

// A division costs ten times a multiplication, so it is done once for the row.
Expression ValueWriter::divide_by_row_value(const Node& node) {
  const NodeId divisor = node.slots[1];
  const Expression dividend = value(node.slots[0]);
  const bool is_new = divisors_.insert(divisor).second;
  // Such a sum lies between 1 and the width, so that its reciprocal needs no care.
  if (std::ranges::count(rescaled_sums(program_), divisor, &RescaledSum::sum) > 0) {
    const std::string inverse = value_name(program_, divisor) + "_inverse";
    if (is_new) kernel_.line("const Real {} = reciprocal({});", inverse, value(divisor).text);
    return spell(Kind::multiply, "*", {dividend, {inverse}});
  }
  const std::string prepared = value_name(program_, divisor) + "_divisor";
  if (is_new) kernel_.line("const Divisor<Real> {}({});", prepared, value(divisor).text);
  return spell(Kind::divide, "/", {dividend, {prepared}});
}

Expression ValueWriter::name(NodeId id, const Expression& expression) {
  const bool in_pass = varies_along_row(program_[id].level);
  const std::string variable = value_name(program_, id);
  (in_pass ? pass_ : kernel_)
      .line("const {} {} = {};", cuda_type(program_[id].type), variable, expression.text);
  return (in_pass ? known_in_pass_ : known_)[id] = {variable};
}

Expression ValueWriter::keep(NodeId id, const Expression& expression) {
  const std::string array = value_name(program_, id);
  kernel_.line("{} {}[Tile<Schedule>::kElementsPerThread];", cuda_type(program_[id].type), array);
  pass_.line("{}[i] = {};", array, expression.text);
  return known_[id] = {array + "[i]"};
}

}  // namespace rowjit
