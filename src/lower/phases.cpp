#include "lower/phases.hpp"

#include <algorithm>

namespace rowjit {

std::vector<NodeId> Phase::results() const {
  std::vector<NodeId> all = reductions;
  for (const RescaledSum& match : rescaled) all.push_back(match.sum);
  all.insert(all.end(), places.begin(), places.end());
  return all;
}

std::vector<Phase> find_phases(const Program& program, bool rescale, bool is_on_chip) {
  // Each depth has a phase of reductions, and off chip then one of scans.
  std::vector<Phase> phases;
  std::vector<std::size_t> depths(program.nodes.size());  // Until a node's value is known.
  for (NodeId id = 0; id < program.size(); ++id) {
    const Node& node = program[id];
    std::size_t& depth = depths[id];
    for (const NodeId operand : node.operands()) depth = std::max(depth, depths[operand]);
    if (const auto match = as_rescaled_sum(program.nodes, id); match && rescale) {
      phases[2 * (depth - 1)].rescaled.push_back(*match);
    } else if (placed_maximum(program.nodes, id)) {
      phases[2 * (depth - 1)].places.push_back(id);
    } else if (node.is_reduction() || node.is_scan()) {
      phases.resize(std::max(phases.size(), 2 * (depth + 1)));
      Phase& phase = phases[2 * depth++ + (node.is_scan() && !is_on_chip ? 1 : 0)];
      phase.reductions.push_back(id);
      phase.is_scan = phase.is_scan || node.is_scan();
    }
  }
  std::vector<Phase> sorted;
  for (Phase& phase : phases) {
    const auto is_cutoff = [&](NodeId id) { return program[id].is_search(); };
    for (const NodeId id : phase.reductions) {
      if (is_cutoff(id)) sorted.push_back({.reductions = {id}, .rescaled = {}, .is_search = true});
    }
    std::erase_if(phase.reductions, is_cutoff);
    if (!phase.reductions.empty()) sorted.push_back(phase);
  }
  return sorted;
}

std::size_t phases_before(const Program& program, const std::vector<Phase>& phases, NodeId id) {
  std::vector<std::size_t> counts(program.nodes.size());
  for (std::size_t phase = 0; phase < phases.size(); ++phase) {
    for (const NodeId result : phases[phase].results()) counts[result] = phase + 1;
  }
  for (NodeId each = 0; each <= id; ++each) {
    for (const NodeId operand : program[each].operands())
      counts[each] = std::max(counts[each], counts[operand]);
  }
  return counts[id];
}

bool comes_in_order(const Program& program, NodeId id) {
  return takes_elements_of(program.nodes, id, [&](const Node& node) {
    return node.is_scan() || node.kind == Kind::philox ||
           (node.kind == Kind::input && !program.is_tiled(node.index()));
  });
}

}  // namespace rowjit
