#include "codegen/values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lower/names.hpp"
#include "support/bottom_up.hpp"
#include "support/dtype.hpp"

namespace rowjit {

std::string column_stride(const View& view, std::size_t operand) {
  if (view.has_unit_stride) return "1";
  if (has_own_axis(view.extent)) return fmt::format("layout.operands[{}].column", operand);
  if (view.addresses == View::Addresses::two_axes)
    return fmt::format("layout.two_axes({})", operand);
  return view.addresses == View::Addresses::scattered
             ? fmt::format("layout.columns({})", operand)
             : fmt::format("layout.operands[{}].column", operand);
}

ValueWriter::ValueWriter(const Signature& signature, const std::vector<View>& views,
                         std::set<NodeId> keep, int lanes, Code& kernel)
    : program_(*signature.program),
      signature_(signature),
      views_(views),
      addresses_(views[program_.leader].addresses),
      keep_(std::move(keep)),
      lanes_(lanes),
      kernel_(kernel),
      uses_(use_counts(program_)) {}

Expression ValueWriter::value(NodeId id) {
  const auto known = [&](NodeId each) {
    if (known_.contains(each)) return found_in(known_, each);
    return found_in(program_[each].picks ? known_for_pick_ : known_in_pass_, each);
  };
  const auto write = [&](NodeId each, const Operands& operands) {
    if (takes_pick_functions(program_[each])) return from_pick_functions(each);
    const Expression expression = compute(each, operands);
    if (keep_.contains(each)) return keep(each, expression);
    if (program_[each].group > 0) return for_each_group(each, expression);
    const bool is_shared = uses_[each] > 1 || program_[each].level <= Level::row;
    return expression.depth > (is_shared ? 0 : kDeepestExpression) ? name(each, expression)
                                                                   : expression;
  };
  return bottom_up<Expression>(
      id, known, [&](NodeId each) { return sources_of(each); }, write);
}

// The operands that a node's own expression is made of.
std::vector<NodeId> ValueWriter::sources_of(NodeId id) const {
  const Node& node = program_[id];
  if (node.is_reduction() || node.is_row_sum() || node.runs_backward() || node.reduces_groups())
    return {};
  if (takes_pick_functions(node))
    return sources_beyond(node.operand_list(), &Node::is_for_one_pick);
  if (node.kind == Kind::top_k || node.kind == Kind::pick_index) return {};
  if (node.kind == Kind::look_up || node.kind == Kind::gather ||
      compared_column(program_.nodes, id))
    return {node.slots[1]};
  if (node.kind == Kind::philox && draws_in_blocks(node)) {
    const auto start = start_of_columns(program_.nodes, node.slots[2]);
    return {node.slots[0], node.slots[1], start.value_or(node.slots[1])};
  }
  return node.operand_list();
}

// Those of the nodes, and of their sources in turn, that are the first not to be within.
std::vector<NodeId> ValueWriter::sources_beyond(
    std::vector<NodeId> nodes, const std::function<bool(const Node&)>& is_within) const {
  std::set<NodeId> seen;
  std::vector<NodeId> beyond;
  while (!nodes.empty()) {
    const NodeId id = nodes.back();
    nodes.pop_back();
    if (!seen.insert(id).second) continue;
    if (is_within(program_[id])) {
      std::ranges::copy(sources_of(id), std::back_inserter(nodes));
    } else {
      beyond.push_back(id);
    }
  }
  std::ranges::sort(beyond);
  return beyond;
}

void ValueWriter::compute_row_values(const std::vector<NodeId>& values) {
  const auto varies = [](const Node& node) { return varies_along_row(node.level); };
  for (const NodeId source : sources_beyond(values, varies)) value(source);
}

void ValueWriter::start_reader(bool is_single) {
  has_one_element_ = is_single;
  keep_.clear();
  steps_.clear();
  draws_.clear();
  std::erase_if(known_,
                [&](const auto& each) { return varies_along_row(program_[each.first].level); });
}

Expression ValueWriter::evaluated(NodeId id) {
  Expression expression = value(id);
  return expression.text == value_name(id) || known_.contains(id) ? expression
                                                                  : name(id, expression);
}

Expression ValueWriter::term_of(NodeId reduction) {
  const NodeId term = program_[reduction].slots[0];
  if (!can_fuse_product(program_.nodes, reduction) || uses_[term] > 1 ||
      !varies_along_row(program_[term].level))
    return value(term);
  const Expression first = value(program_[term].slots[0]);
  return {first.text + ", " + value(program_[term].slots[1]).text};
}

Expression ValueWriter::provisional_term(const RescaledSum& match, const std::string& pivot) {
  Expression difference =
      at_rate(match, spell(Kind::subtract, "-", {value(program_[match.max].slots[0]), {pivot}}));
  if (!provisional_.contains(match.exp)) {
    const Expression exp = spell(Kind::exp, facts_of(Kind::exp).cuda, {difference});
    provisional_[match.exp] = keeps_exp(match) ? keep(match.exp, exp) : exp;
  }
  if (!match.weight) return provisional_[match.exp];
  if (const Node& weight = program_[*match.weight]; weight.kind == Kind::maximum)
    difference = spell_call("maximum", {difference, value(weight.slots[1])});
  return spell(Kind::multiply, "*", {provisional_[match.exp], difference});
}

Expression ValueWriter::at_rate(const RescaledSum& match, const Expression& difference) {
  return match.rate ? spell(Kind::multiply, "*", {difference, value(*match.rate)}) : difference;
}

bool ValueWriter::keeps_exp(const RescaledSum& match) const {
  return keep_.contains(match.exp) && can_rescale_exp(program_, match);
}

void ValueWriter::rescale_kept_exp(const RescaledSum& match, const std::string& warp_max) {
  if (match.weight || !keeps_exp(match)) return;
  const std::string factor = value_name(match.exp) + "_factor";
  const std::string rate = match.rate ? ", " + value(*match.rate).text : "";
  kernel_.line("const Real {} = rescale_factor({}, {}{});", factor, warp_max,
               result_name(program_, match.max), rate);
  known_[match.exp] = spell(Kind::multiply, "*", {known_[match.exp], {factor}});
}

void ValueWriter::close_pass() { end_pass("tile.for_each([&](int i) {", "});"); }

void ValueWriter::pick(NodeId sum, NodeId column) {
  const Expression term = value_without_keeping(program_[sum].slots[0]);
  pass_.line("tile.accumulate<Sum>({}, i, {});", result_name(program_, sum), term.text);
  end_pass(fmt::format("tile.for_each_near({}, [&](int i) {{", step_to(column).text), "});");
}

void ValueWriter::define_function(const std::string& name, NodeId id) {
  const Expression result = value_without_keeping(id);
  pass_.line("return {};", result.text);
  end_pass(fmt::format("const auto {} = [&](int i) {{", name), "};");
}

Expression ValueWriter::value_without_keeping(NodeId id) {
  std::set<NodeId> kept = std::exchange(keep_, {});
  const bool was_whole_pass = std::exchange(is_whole_pass_, false);
  Expression expression = value(id);
  is_whole_pass_ = was_whole_pass;
  keep_ = std::move(kept);
  return expression;
}

void ValueWriter::end_pass(const std::string& open, const std::string& close) {
  kernel_.block(open, pass_, close);
  pass_ = {};
  known_in_pass_.clear();
  provisional_.clear();
}

Expression ValueWriter::compute(NodeId id, const Operands& operands) {
  const Node& node = program_[id];
  if (node.is_reduction() || node.is_row_sum()) return {result_name(program_, id)};
  if (node.reduces_groups()) return {result_name(program_, id) + "[i]"};
  if (node.is_scan()) return scan(id, operands);
  switch (node.kind) {
    case Kind::input:
      return input(node);
    case Kind::look_up:
      return look_up(node, operands[0]);
    case Kind::top_k:
      return {fmt::format("{}({})", result_name(program_, id), pick_number(node)),
              Expression::kAtom, 1};
    case Kind::gather:
      return spell_call("take", {{row_name(node.slots[0])}, operands[0], {"width"}});
    case Kind::pick_index:
      return {fmt::format("i64{{{}}}", pick_number(node))};
    case Kind::philox:
      return random_word(id, operands);
    case Kind::element_index:
      return {element_index("i"), facts_of(Kind::add).precedence, 1};
    case Kind::row_index:
      return {addresses_ == View::Addresses::dense ? "tile.row()" : "offsets.row_index"};
    case Kind::param:
      return {param_name(node.index())};
    case Kind::constant:
      return constant(node);
    case Kind::col:
      return {"tile.column(i)"};
    case Kind::width:
      return {"width"};
    case Kind::row:
      return {"offsets.row"};
    case Kind::height:
      return {"layout.axes.height"};
    case Kind::convert:
      return spell(node.kind, fmt::format("static_cast<{}>", cuda_type(node.type)), operands);
    case Kind::cast:
      return spell(node.kind, fmt::format("cast_to<{}>", name_of(node.dtype())), operands);
    default:
      break;
  }
  if (node.kind == Kind::divide && !program_.is_decisive[id] && varies_along_row(node.level) &&
      !varies_along_row(program_[node.slots[1]].level)) {
    return divide_by_row_value(node.slots[1], operands);
  }
  const KindFacts& facts = facts_of(node.kind);
  if (const auto column = compared_column(program_.nodes, id))
    return spell(node.kind, facts.cuda, {{"tile.step_to(i)"}, step_to(*column)});
  if (node.type != Type::real && !facts.wrapping.empty())
    return spell_call(facts.wrapping, operands);
  if (const auto& shortcut = program_.shortcuts[id]) {
    if (!shortcut->is_called) return spell_call(shortcut->function, operands);
    return spell_call(fmt::format("called<Real, {}>", shortcut->function), operands);
  }
  return spell(node.kind, facts.cuda, operands);
}

Expression ValueWriter::input(const Node& node) const {
  const std::string view = view_name(program_, node.index());
  if (node.picks)
    return widened(node, {fmt::format("{}({})", view, pick_number(node)), Expression::kAtom, 1});
  return widened(node, varies_along_row(node.level) ? Expression{view + "[i]", Expression::kAtom, 1}
                                                    : Expression{view});
}

Expression ValueWriter::widened(const Node& input, const Expression& loaded) const {
  if (input.type != Type::real ||
      compute_type_of(views_[input.index()].dtype) == signature_.compute)
    return loaded;
  return spell(Kind::convert, "static_cast<Real>", {loaded});
}

Expression ValueWriter::look_up(const Node& node, const Expression& column) const {
  const Node& from = program_[node.slots[0]];
  return widened(from, spell_call(facts_of(node.kind).cuda,
                                  {{pointer_name(program_, from.index())},
                                   {column_stride(views_[from.index()], from.index())},
                                   column,
                                   {"width"}}));
}

std::string ValueWriter::element_index(std::string_view element) const {
  return fmt::format(
      "{} + tile.column({}){}",
      addresses_ == View::Addresses::dense ? "tile.row() * width" : "offsets.element_index",
      element,
      addresses_ > View::Addresses::contiguous ? " * layout.axes.element_index.column" : "");
}

// Neighbouring columns then share a block of words.
bool ValueWriter::draws_in_blocks(const Node& draw) const {
  const NodeId position = draw.slots[2];
  return (program_[position].kind == Kind::element_index ||
          start_of_columns(program_.nodes, position)) &&
         !has_one_element_ && addresses_ <= View::Addresses::contiguous;
}

Expression ValueWriter::random_word(NodeId id, const Operands& operands) {
  const Node& node = program_[id];
  const Expression& seed = operands[0];
  const Expression& offset = operands[1];
  if (!draws_in_blocks(node)) {
    return spell_call(facts_of(node.kind).cuda,
                      {seed, offset, operands[2], {std::to_string(node.payload.integer())}});
  }
  const std::string words = value_name(id) + "_words";
  if (draws_.insert(id).second) {
    const bool is_index = program_[node.slots[2]].kind == Kind::element_index;
    kernel_.line("RandomWords<Schedule, {}> {}({}, {}, {}, {});",
                 is_index && views_[program_.leader].access == Access::direct, words, seed.text,
                 offset.text,
                 is_index ? element_index("0")
                          : spell_call("add", {operands[2], {"i64{tile.column(0)}"}}).text,
                 node.payload.integer());
  }
  return {words + (is_whole_pass_ ? ".in_order(i)" : "[i]"), Expression::kAtom, 1};
}

// A column as a distance from the thread's first, so that each element is compared with a constant.
Expression ValueWriter::step_to(NodeId column) {
  const std::string step = value_name(column) + "_step";
  if (steps_.insert(column).second)
    kernel_.line("const int {} = steps_between(tile.column(0), {});", step, value(column).text);
  return {step};
}

// A thread's elements are neighbours, so it goes on from what came before its first.
Expression ValueWriter::scan(NodeId id, const Operands& operands) {
  const Node& node = program_[id];
  if (node.runs_backward())
    return spell_call("Sum::combine",
                      {{own_results_name(program_, id) + "[i]"}, {before_name(program_, id)}});
  const Expression& term = operands[0];
  const std::string running = fmt::format("{}_running{}", value_name(id), ++scans_);
  kernel_.line("{} {} = {};", cuda_type(node.type), running, before_name(program_, id));
  pass_.line("{0} = {1}::combine({0}, {2});", running, facts_of(node.kind).cuda, term.text);
  return known_in_pass_[id] = {running};
}

Expression ValueWriter::constant(const Node& node) const {
  if (node.type == Type::integer) {
    // The lowest integer has no literal.
    const std::int64_t integer = node.payload.integer();
    if (integer == std::numeric_limits<std::int64_t>::min()) return {"Max::identity<i64>()"};
    return literal(fmt::format("{}LL", integer));
  }
  const double real = round_to(signature_.compute, node.payload.real());
  if (std::isnan(real)) return {"not_a_number<Real>()"};
  if (std::isinf(real)) return literal(real < 0 ? "-infinity<Real>()" : "infinity<Real>()");
  if (signature_.compute == DType::f64) return literal(real_digits(real));
  // The fewest digits of a large whole number, such as 4294967300 for 2^32, would mislead.
  if (std::abs(real) > 0x1p24 && std::abs(real) < 0x1p64)
    return literal(fmt::format("{:.1f}F", real));
  return literal(real_digits(static_cast<float>(real)) + "F");
}

// A division costs ten times a multiplication, so it is done once for the row.
Expression ValueWriter::divide_by_row_value(NodeId divisor, const Operands& operands) {
  const Expression& dividend = operands[0];
  const bool is_new = divisors_.insert(divisor).second;
  // Such a sum lies between 1 and the width, so that its reciprocal needs no care.
  if (const auto match = as_rescaled_sum(program_.nodes, divisor); match && !match->weight) {
    const std::string inverse = result_name(program_, divisor) + "_inverse";
    if (is_new) kernel_.line("const Real {} = reciprocal({});", inverse, operands[1].text);
    return spell(Kind::multiply, "*", {dividend, {inverse}});
  }
  const std::string prepared = value_name(divisor) + "_divisor";
  if (is_new) kernel_.line("const Divisor<Real> {}({});", prepared, operands[1].text);
  return spell(Kind::divide, "/", {dividend, {prepared}});
}

Expression ValueWriter::name(NodeId id, const Expression& expression) {
  const Node& node = program_[id];
  auto [code, known] = has_more_picks_than_lanes(node) ? std::tie(pick_, known_for_pick_)
                       : varies_along_row(node.level)  ? std::tie(pass_, known_in_pass_)
                                                       : std::tie(kernel_, known_);
  code.line("const {} {} = {};", cuda_type(node.type), value_name(id), expression.text);
  return known[id] = {value_name(id)};
}

// Before the pass, and once for all the elements that share it.
Expression ValueWriter::for_each_group(NodeId id, const Expression& expression) {
  const Node& node = program_[id];
  if (node.reduces_groups() || node.kind == Kind::input) return expression;
  kernel_.line("const auto {} = for_each_group<Schedule, {}>([&](int i) {{ return {}; }});",
               value_name(id), node.group, expression.text);
  return known_[id] = {value_name(id) + "[i]"};
}

Expression ValueWriter::keep(NodeId id, const Expression& expression) {
  const std::string array = value_name(id);
  kernel_.line("{} {}[Tile<Schedule>::kElementsPerThread];", cuda_type(program_[id].type), array);
  pass_.line("{}[i] = {};", array, expression.text);
  return known_[id] = {array + "[i]"};
}

}  // namespace rowjit
