// The values that a row has for each of its picks; see templates/picks.cuh. If a warp has a lane
// for each, they are plain variables. If not, each use of one is a function of the pick's number,
// which has all the arithmetic that leads to it.
#include "codegen/values.hpp"
#include "lower/names.hpp"

namespace rowjit {

bool ValueWriter::has_more_picks_than_lanes(const Node& node) const {
  return node.picks && program_.most_of(node.picks) > lanes_;
}

std::string ValueWriter::pick_number(const Node& node) const {
  return has_more_picks_than_lanes(node) ? "j" : rounds_code(program_, node.picks) + ".own()";
}

bool ValueWriter::takes_pick_functions(const Node& node) {
  return node.reduces_picks() || node.scans_picks() || node.kind == Kind::scatter;
}

Expression ValueWriter::pick_function(NodeId id) {
  for (const NodeId source : sources_beyond({id}, &Node::is_for_one_pick)) value(source);
  const Expression result = value(id);
  const std::string function = fmt::format("{}_of_pick{}", value_name(id), ++functions_);
  pick_.line("return {};", result.text);
  kernel_.block(fmt::format("const auto {} = [&]([[maybe_unused]] int j) -> {} {{", function,
                            cuda_type(program_[id].type)),
                pick_, "};");
  pick_ = {};
  known_for_pick_.clear();
  return {function};
}

Expression ValueWriter::from_pick_functions(NodeId id) {
  const Node& node = program_[id];
  const std::string count = rounds_code(program_, program_[node.operands().back()].picks);
  const std::string own = value_name(id);
  const std::string terms = pick_function(node.slots[0]).text;
  if (node.kind == Kind::scatter) {
    kernel_.line("const Scattered<Schedule, {}> {}(tile, {}, {}, {});", cuda_type(node.type), own,
                 count, terms, pick_function(node.slots[1]).text);
    return known_[id] = {own + "[i]"};
  }
  const bool is_function = has_more_picks_than_lanes(node);
  kernel_.line("const auto {} = {}_picks<{}>({}, {}){};", own,
               node.scans_picks() ? "scan" : "reduce", facts_of(node.kind).cuda, count, terms,
               node.picks && !is_function ? "(" + pick_number(node) + ")" : "");
  return known_[id] = {is_function ? own + "(j)" : own};
}

}  // namespace rowjit
