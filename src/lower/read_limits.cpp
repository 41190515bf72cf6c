#include "lower/read_limits.hpp"

#include <optional>

namespace rowjit {
namespace {

using Conditions = std::set<NodeId>;

std::vector<bool> find_limits(const Program& program) {
  std::vector<bool> is_known_early;
  std::vector<bool> is_limit;
  for (const Node& node : program.nodes) {
    bool is_early = !node.mixes_columns() && !node.is_total && !varies_along_row(node.level);
    for (const NodeId operand : node.operands()) is_early = is_early && is_known_early[operand];
    is_known_early.push_back(is_early);
    is_limit.push_back((node.kind == Kind::less || node.kind == Kind::less_equal) &&
                       program[node.slots[0]].kind == Kind::col && is_known_early[node.slots[1]]);
  }
  return is_limit;
}

}  // namespace

std::vector<Conditions> read_limits(const Program& program) {
  const std::vector<bool> is_limit = find_limits(program);
  // From the outputs back: a node matters under those conditions that all its uses share.
  std::vector<std::optional<Conditions>> matters_under(program.nodes.size());
  for (const Output& output : program.outputs) matters_under[output.node] = Conditions{};
  std::vector<Conditions> limits(program.inputs.size());
  for (NodeId id = program.size(); id-- > 0;) {
    const Node& node = program[id];
    if (node.kind == Kind::input) limits[node.index()] = *matters_under[id];
    for (std::size_t i = 0; i < node.operands().size(); ++i) {
      Conditions use = node.mixes_columns() || node.is_total ? Conditions{} : *matters_under[id];
      if (node.kind == Kind::where && i == 1 && is_limit[node.slots[0]]) use.insert(node.slots[0]);
      std::optional<Conditions>& shared = matters_under[node.slots[i]];
      if (!shared) shared = use;
      std::erase_if(*shared, [&](NodeId condition) { return !use.contains(condition); });
    }
  }
  return limits;
}

}  // namespace rowjit
