#include "schedule/phases.hpp"

#include <algorithm>
#include <map>

namespace rowjit {
namespace {

constexpr int kWeightedSumCost = 4;

class PassTracer {
 public:
  PassTracer(const Program& program, bool keeps_values)
      : program_(program), keeps_values_(keeps_values) {}

  void start_pass() {
    ++pass_;
    if (!keeps_values_) first_pass_.clear();
  }

  void computes(NodeId id) {
    first_pass_.emplace(id, pass_);
    passes_.cost += facts_of(program_[id].kind).cost;
  }

  void spends(int cost) { passes_.cost += cost; }

  void needs(NodeId root) {
    for (std::vector<NodeId> pending{root}; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      const Node& node = program_[id];
      if (!varies_along_row(node.level) || node.kind == Kind::col ||
          node.kind == Kind::element_index || node.runs_backward())
        continue;
      if (const auto seen = first_pass_.find(id); seen != first_pass_.end()) {
        if (seen->second < pass_) last_pass_[id] = pass_;
        continue;
      }
      computes(id);
      if (node.kind == Kind::input) passes_.inputs.insert(node.index());
      pending.insert(pending.end(), node.operands().begin(), node.operands().end());
    }
  }

  // A pass over one element costs next to nothing, and keeps nothing.
  void picks(NodeId id) {
    PassTracer alone(program_, false);
    alone.needs(id);
    passes_.inputs.merge(alone.passes_.inputs);
  }

  [[nodiscard]] Passes passes() const {
    Passes passes = passes_;
    std::vector<int> kept_after(pass_ + 1);
    for (const auto& [id, last] : last_pass_) {
      passes.reused.insert(id);
      for (int pass = first_pass_.at(id); pass < last; ++pass) ++kept_after[pass];
    }
    passes.most_kept = std::ranges::max(kept_after);
    return passes;
  }

 private:
  const Program& program_;
  bool keeps_values_;
  std::map<NodeId, int> first_pass_;
  std::map<NodeId, int> last_pass_;
  int pass_ = 0;
  Passes passes_;
};

}  // namespace

std::vector<NodeId> Phase::results() const {
  std::vector<NodeId> all = reductions;
  for (const RescaledSum& match : rescaled) all.push_back(match.sum);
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
    } else if (node.is_reduction() || node.is_scan()) {
      phases.resize(std::max(phases.size(), 2 * (depth + 1)));
      Phase& phase = phases[2 * depth++ + (node.is_scan() && !is_on_chip ? 1 : 0)];
      phase.reductions.push_back(id);
      phase.is_scan = phase.is_scan || node.is_scan();
    }
  }
  std::vector<Phase> sorted;
  for (Phase& phase : phases) {
    const auto is_cutoff = [&](NodeId id) { return program[id].kind == Kind::cutoff; };
    for (const NodeId id : phase.reductions) {
      if (is_cutoff(id)) sorted.push_back({.reductions = {id}, .rescaled = {}, .is_search = true});
    }
    std::erase_if(phase.reductions, is_cutoff);
    if (!phase.reductions.empty()) sorted.push_back(phase);
  }
  return sorted;
}

bool comes_in_order(const Program& program, NodeId id) {
  return takes_elements_of(program.nodes, id, [&](const Node& node) {
    return node.is_scan() || node.kind == Kind::philox ||
           (node.kind == Kind::input && !program.is_tiled(node.index()));
  });
}

Passes trace_passes(const Program& program, std::span<const Phase> phases, bool writes_outputs,
                    bool keeps_values) {
  PassTracer tracer(program, keeps_values);
  for (const Phase& phase : phases) {
    tracer.start_pass();
    for (const NodeId id : phase.reductions) {
      if (picked_column(program.nodes, id)) {
        tracer.picks(program[id].slots[0]);
      } else {
        for (const NodeId operand : program[id].operands()) tracer.needs(operand);
      }
    }
    if (!phase.rescaled.empty()) tracer.start_pass();
    for (const RescaledSum& match : phase.rescaled) {
      tracer.needs(program[match.max].slots[0]);
      if (match.rate && !match.weight) tracer.spends(facts_of(Kind::multiply).cost);
      if (match.weight) {
        tracer.spends(kWeightedSumCost);
      } else if (can_rescale_exp(program, match)) {
        tracer.computes(match.exp);
      } else {
        tracer.spends(facts_of(Kind::exp).cost);
      }
    }
  }
  tracer.start_pass();
  if (writes_outputs) {
    for (const Output& output : program.outputs) {
      if (has_rows(output.extent)) tracer.needs(output.node);
    }
    for (const NodeId sum : program.row_sums) tracer.needs(program[sum].slots[0]);
  }
  return tracer.passes();
}

}  // namespace rowjit
