// The nodes of a graph that make picks, and that go between them and the columns.
#include <algorithm>

#include "ir/graph.hpp"
#include "support/error.hpp"

namespace rowjit {

Picks Graph::picks_counted_by(NodeId count) const {
  const Node& node = program_[count];
  if (node.type != Type::integer || (node.kind != Kind::constant && node.kind != Kind::param)) {
    fail_input(
        "the number of picks decides the shapes of outputs, so it must be a whole number such as "
        "8, or a param such as 'param k: i64 = 8'");
  }
  const bool is_param = node.kind == Kind::param;
  const Number given = is_param ? program_.params[node.index()].default_value : node.payload;
  if (given.integer() < 1 || given.integer() > kMostPicks) {
    fail_input(
        "there may be from 1 to {} picks, and not {}{}", kMostPicks, given.integer(),
        is_param ? ", which is the default of " + quote(program_.params[node.index()].name) : "");
  }
  return is_param ? Picks::of_param(node.index()) : Picks::of_count(given.integer());
}

NodeId Graph::count_of(Picks picks) {
  if (!picks.param()) return integer(picks.count());
  return insert({.kind = Kind::param,
                 .type = Type::integer,
                 .payload = Number::of_integer(static_cast<std::int64_t>(*picks.param()))});
}

NodeId Graph::apply_to_picks(Kind kind, std::span<const NodeId> operands) {
  const std::string_view name = facts_of(kind).name;
  Node node{.kind = kind,
            .type = std::max(program_[operands[0]].type, Type::integer),
            .level = Level::pick,
            .readiness = Readiness::after_elements};
  std::ranges::copy(operands, node.slots.begin());
  const Picks of_first = program_[operands.front()].picks;
  const Node last = program_[operands.back()];
  if (kind == Kind::pick_index) {
    if (!of_first) fail_input("{} takes a value for each pick, such as a result of top_k", name);
    node.type = Type::integer;
    node.picks = of_first;
    return insert(node);
  }
  node.slots[0] = convert(operands[0], node.type);
  if (kind != Kind::top_k && (!last.picks || last.type != Type::integer))
    fail_input("the columns of {} must be an integer for each pick, as top_k gives them", name);
  if (kind == Kind::scatter) {
    common_picks(node);
    node.level = Level::element;
  } else if (of_first) {
    fail_input("{} needs a value for each column here, and not one for each pick", name);
  } else {
    node.picks = kind == Kind::top_k ? picks_counted_by(operands[1]) : last.picks;
  }
  if (kind == Kind::top_k) node.type = Type::integer;
  check_use_of_totals(node);
  return insert(node);
}

Picks Graph::common_picks(const Node& node) const {
  Picks picks;
  bool has_columns = false;
  for (const NodeId id : node.operands()) {
    const Node& operand = program_[id];
    has_columns = has_columns || varies_along_row(operand.level);
    if (operand.picks && picks && operand.picks != picks) {
      fail_input("values for {} picks cannot meet values for {}", program_.text_of(picks),
                 program_.text_of(operand.picks));
    }
    if (operand.picks) picks = operand.picks;
  }
  if (picks && has_columns) {
    fail_input(
        "a value for each pick cannot meet one for each column; take(v, picks) gets the values at "
        "the picks, and scatter(v, picks) puts them back");
  }
  return picks;
}

}  // namespace rowjit
