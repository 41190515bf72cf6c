#include "schedule/phases.hpp"

#include <algorithm>
#include <map>

namespace rowjit {
namespace {

class PassTracer {
 public:
  explicit PassTracer(const Program& program) : program_(program) {}

  void start_pass() { ++pass_; }

  void computes(NodeId id) { first_pass_.emplace(id, pass_); }

  void needs(NodeId id) {
    const Node& node = program_[id];
    if (!varies_along_row(node.level) || node.kind == Kind::col) return;
    if (const auto seen = first_pass_.find(id); seen != first_pass_.end()) {
      if (seen->second < pass_) passes_.reused.insert(id);
      return;
    }
    computes(id);
    if (node.kind == Kind::input) passes_.inputs.insert(node.index());
    for (const NodeId operand : node.operands()) needs(operand);
  }

  [[nodiscard]] const Passes& passes() const { return passes_; }

 private:
  const Program& program_;
  std::map<NodeId, int> first_pass_;
  int pass_ = 0;
  Passes passes_;
};

}  // namespace

std::vector<RescaledSum> rescaled_sums(const Program& program) {
  std::vector<RescaledSum> found;
  for (NodeId sum = 0; sum < program.size(); ++sum) {
    if (program[sum].kind != Kind::sum) continue;
    const NodeId exp = program[sum].slots[0];
    if (program[exp].kind != Kind::exp || !varies_along_row(program[exp].level)) continue;
    const Node& difference = program[program[exp].slots[0]];
    if (difference.kind != Kind::subtract) continue;
    const NodeId max = difference.slots[1];
    if (program[max].kind == Kind::max && program[max].slots[0] == difference.slots[0]) {
      found.push_back({sum, exp, max});
    }
  }
  return found;
}

std::vector<NodeId> Phase::results() const {
  std::vector<NodeId> all = reductions;
  for (const RescaledSum& match : rescaled) all.push_back(match.sum);
  return all;
}

std::vector<Phase> find_phases(const Program& program, bool rescale) {
  const std::vector<RescaledSum> matches =
      rescale ? rescaled_sums(program) : std::vector<RescaledSum>{};
  std::vector<Phase> phases;
  std::vector<std::size_t> phases_before(program.nodes.size());  // Until a node's value is known.
  for (NodeId id = 0; id < program.size(); ++id) {
    std::size_t& before = phases_before[id];
    for (const NodeId operand : program[id].operands()) {
      before = std::max(before, phases_before[operand]);
    }
    if (const auto match = std::ranges::find(matches, id, &RescaledSum::sum);
        match != matches.end()) {
      phases[before - 1].rescaled.push_back(*match);
    } else if (program[id].is_reduction()) {
      if (before == phases.size()) phases.emplace_back();
      phases[before++].reductions.push_back(id);
    }
  }
  return phases;
}

Passes trace_passes(const Program& program, std::span<const Phase> phases, bool writes_outputs) {
  PassTracer tracer(program);
  for (const Phase& phase : phases) {
    tracer.start_pass();
    for (const NodeId reduction : phase.reductions) tracer.needs(program[reduction].slots[0]);
    tracer.start_pass();
    for (const RescaledSum& match : phase.rescaled) {
      tracer.needs(program[match.max].slots[0]);
      tracer.computes(match.exp);
    }
  }
  tracer.start_pass();
  if (writes_outputs) {
    for (const Output& output : program.outputs) tracer.needs(output.node);
  }
  return tracer.passes();
}

}  // namespace rowjit
