#include "lower/group_passes.hpp"

#include <algorithm>

namespace rowjit {

std::vector<NodeId> groups_in_workspace(const Program& program, const Schedule& schedule) {
  if (schedule.strategy != Strategy::split) return {};
  std::vector<NodeId> nodes = program.group_reductions;
  std::erase_if(nodes, [&](NodeId id) { return stays_in_warp(program[id].group, schedule); });
  return nodes;
}

GroupPasses::GroupPasses(const Program& program, const Schedule& schedule,
                         const std::vector<Phase>& phases)
    : program_(program), phases_(phases), in_workspace_(groups_in_workspace(program, schedule)) {}

Body GroupPasses::added_to(const Body& body) {
  Body all;
  for (const Statement& statement : body) {
    if (const auto* pass = std::get_if<Pass>(&statement)) all += before(*pass);
    if (const auto* search = std::get_if<Search>(&statement);
        search != nullptr && search->action == Search::Action::prepare)
      all += before({{{Term::Use::reduce, phases_[search->phase].reductions.front()}}});
    all.push_back(statement);
  }
  return all;
}

Body GroupPasses::before(const Pass& pass) {
  std::vector<bool> is_needed(program_.nodes.size());
  const auto need_operands = [&](NodeId id) {
    for (const NodeId operand : program_[id].operands()) is_needed[operand] = true;
  };
  for (const Term& term : pass.terms) {
    is_needed[term.node] = is_needed[term.node] || term.takes_own_value();
    if (!term.takes_own_value()) need_operands(term.node);
  }
  Body body;
  for (NodeId id = program_.size(); id-- > 0;) {
    const Node& node = program_[id];
    is_needed[id] = is_needed[id] && varies_along_row(node.level) && !node.runs_backward() &&
                    !known_.contains(id);
    if (!is_needed[id]) continue;
    const auto area = std::ranges::find(in_workspace_, id);
    if (area == in_workspace_.end()) {
      need_operands(id);
      continue;
    }
    body.emplace_back(
        GroupTotals{GroupTotals::Action::recall, id, std::size_t(area - in_workspace_.begin())});
    known_.insert(id);
    is_needed[id] = false;
  }

  // Those that do not depend on each other share a pass.
  std::vector<Pass> passes;
  std::vector<std::size_t> passes_before(program_.nodes.size());
  for (NodeId id = 0; id < program_.size(); ++id) {
    if (!is_needed[id]) continue;
    std::size_t& count = passes_before[id];
    for (const NodeId operand : program_[id].operands())
      count = std::max(count, passes_before[operand]);
    if (!program_[id].reduces_groups()) continue;
    passes.resize(std::max(passes.size(), count + 1));
    passes[count++].terms.push_back({Term::Use::reduce_group, id});
    known_.insert(id);
  }
  body.insert(body.end(), passes.begin(), passes.end());
  return body;
}

}  // namespace rowjit
