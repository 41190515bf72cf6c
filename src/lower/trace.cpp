#include "lower/trace.hpp"

#include "ir/philox.hpp"
#include "ir/shortcuts.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr int kWeightedSumCost = 4;
constexpr int kTermCode = 4;  // With its test of the row's end.
constexpr int kPlaceCost = 3;
constexpr int kGroupTermCost = 12;  // The shuffles of a reduction, or the address of a store.
constexpr int kUsualRunInGroup = 8;
constexpr int kNever = 0;  // Passes count from 1.

class PassTracer {
 public:
  PassTracer(const Program& program, bool keeps_values)
      : program_(program),
        keeps_values_(keeps_values),
        first_pass_(program.nodes.size(), kNever),
        last_pass_(program.nodes.size(), kNever) {}

  void trace(const Pass& pass) {
    if (pass.only_column) {
      // A pass over one element costs next to nothing, and keeps nothing.
      PassTracer alone(program_, false);
      alone.trace({pass.terms});
      trace_.demands.code += alone.trace_.demands.code;
      return trace_.inputs.merge(alone.trace_.inputs);
    }
    ++pass_;
    trace_.demands.code += kTermCode * static_cast<int>(pass.terms.size());
    for (const Term& term : pass.terms) {
      if (program_[term.node].group > 0) group_instructions_ += kGroupTermCost;
      if (term.takes_own_value()) {
        needs(term.node);
      } else if (term.use == Term::Use::sum_rescaled) {
        sums_rescaled(as_rescaled_sum(program_.nodes, term.node).value());
      } else if (term.use == Term::Use::find_place) {
        needs(program_[placed_maximum(program_.nodes, term.node).value()].slots[0]);
        trace_.demands.instructions += kPlaceCost;
      } else {
        for (const NodeId operand : program_[term.node].operands()) needs(operand);
      }
    }
  }

  Trace finish() {
    std::vector<int> kept_after(pass_ + 1);
    for (NodeId id = 0; id < program_.size(); ++id) {
      if (last_pass_[id] == kNever) continue;
      trace_.kept.insert(id);
      if (program_[id].type == Type::integer) trace_.demands.keeps_integers = true;
      for (int pass = first_pass_[id]; pass < last_pass_[id]; ++pass) ++kept_after[pass];
    }
    trace_.demands.instructions += ceil_div(group_instructions_, kUsualRunInGroup);
    trace_.demands.kept_values = std::ranges::max(kept_after);
    return trace_;
  }

 private:
  [[nodiscard]] bool has(NodeId id) const {
    // A value that a group shares takes no register for each element.
    return keeps_values_ && program_[id].group == 0 ? first_pass_[id] != kNever
                                                    : first_pass_[id] == pass_;
  }

  void computes(NodeId id) {
    if (!has(id)) first_pass_[id] = pass_;
    (program_[id].group > 0 ? group_instructions_ : trace_.demands.instructions) +=
        cost_of(program_, id);
    trace_.demands.code += code_of(program_, id);
    if (program_[id].kind == Kind::philox) trace_.drawing += cost_of(program_, id);
  }

  void sums_rescaled(const RescaledSum& match) {
    needs(program_[match.max].slots[0]);
    int& instructions = trace_.demands.instructions;
    if (match.rate && !match.weight) instructions += facts_of(Kind::multiply).cost;
    if (!match.weight && can_rescale_exp(program_, match)) return computes(match.exp);
    instructions += match.weight ? kWeightedSumCost : facts_of(Kind::exp).cost;
  }

  void needs(NodeId root) {
    for (std::vector<NodeId> pending{root}; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      const Node& node = program_[id];
      if (!varies_along_row(node.level) || facts_of(node.kind).position || node.runs_backward() ||
          node.reduces_groups() || node.kind == Kind::scatter)
        continue;
      if (has(id)) {
        if (first_pass_[id] < pass_) last_pass_[id] = pass_;
        continue;
      }
      computes(id);
      if (node.kind == Kind::input) {
        trace_.inputs.insert(node.index());
        if (program_.is_tiled(node.index())) ++trace_.demands.unpackings;
      }
      pending.insert(pending.end(), node.operands().begin(), node.operands().end());
    }
  }

  const Program& program_;
  bool keeps_values_;
  std::vector<int> first_pass_;  // By node.
  std::vector<int> last_pass_;
  int pass_ = 0;
  int group_instructions_ = 0;  // For each run of elements that lie in one group.
  Trace trace_;
};

}  // namespace

bool draws_within_blocks(const Program& program, const Bucket& bucket, const Schedule& schedule) {
  return program.draws_along_rows && bucket.layout == Layout::contiguous &&
         schedule.access == Access::staged && schedule.pack % kWordsPerBlock == 0;
}

Trace trace_passes(const Program& program, const std::vector<Phase>& phases, const Body& body,
                   const Pass& last, bool keeps_values) {
  PassTracer tracer(program, keeps_values);
  for (const Statement& statement : body) {
    if (const auto* pass = std::get_if<Pass>(&statement)) tracer.trace(*pass);
    if (const auto* search = std::get_if<Search>(&statement);
        search != nullptr && search->action == Search::Action::prepare)
      tracer.trace({{{Term::Use::reduce, phases[search->phase].reductions.front()}}});
  }
  tracer.trace(last);
  return tracer.finish();
}

}  // namespace rowjit
