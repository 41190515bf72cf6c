#include "lower/phases.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace rowjit {
namespace {

using Method = Phase::Method;

class PhaseFinder {
 public:
  PhaseFinder(const Program& program, bool rescale, Residence residence)
      : program_(program), rescale_(rescale), residence_(residence) {
    if (residence == Residence::streamed && program.has_samples) {
      for (const SampleMatch& match : find_samples(program)) add_sampler(match);
    }
  }

  std::vector<Phase> phases() {
    const std::vector<bool> is_needed = needed_nodes();
    for (NodeId id = 0; id < program_.size(); ++id) {
      for (const NodeId source : sources_of(id))
        depths_[id] = std::max(depths_[id], depths_[source]);
      if (is_needed[id]) place(id);
    }
    std::vector<Phase> all;
    for (auto& [unused, stage] : stages_) {
      all.insert(all.end(), stage.others.begin(), stage.others.end());
      for (const Phase& phase : {stage.reductions, stage.scans}) {
        if (!phase.reductions.empty()) all.push_back(phase);
      }
    }
    return all;
  }

 private:
  // The phases of one depth, none of which takes another's results.
  struct Stage {
    std::vector<Phase> others;
    Phase reductions;
    Phase scans;
  };

  // It comes by the maximum anyway, and by the sum of the weights for little more.
  void add_sampler(const SampleMatch& match) {
    Phase phase{.reductions = {match.token}, .method = Method::sample, .sample = match};
    const bool needs_only_logits = std::ranges::all_of(match.operands.all(), [&](NodeId id) {
      return id == match.operands.logits || program_[id].readiness != Readiness::after_elements;
    });
    for (const std::optional<NodeId> id : {std::optional(match.max), match.sum_of_weights}) {
      if (needs_only_logits && id && !sampler_of_.contains(*id) && !is_pivot(*id))
        phase.reductions.push_back(*id);
    }
    for (const NodeId id : phase.reductions) sampler_of_[id] = samplers_.size();
    samplers_.push_back(std::move(phase));
  }

  // Whether another reduction is taken against each part's own share of this maximum.
  [[nodiscard]] bool is_pivot(NodeId max) const {
    for (NodeId id = max; id < program_.size(); ++id) {
      const auto match = as_rescaled_sum(program_.nodes, id);
      if ((match && match->max == max) || placed_maximum(program_.nodes, id) == max) return true;
    }
    return false;
  }

  [[nodiscard]] std::vector<NodeId> sources_of(NodeId id) const {
    const auto found = sampler_of_.find(id);
    if (found == sampler_of_.end()) return program_[id].operand_list();
    const SampleMatch& match = samplers_[found->second].sample;
    return id == match.token ? match.operands.all() : std::vector{match.operands.logits};
  }

  [[nodiscard]] std::vector<bool> needed_nodes() const {
    std::vector<bool> is_needed(program_.nodes.size(), samplers_.empty());
    for (const Output& output : program_.outputs) is_needed[output.node] = true;
    for (NodeId id = program_.size(); !samplers_.empty() && id-- > 0;) {
      for (const NodeId source : sources_of(id))
        is_needed[source] = is_needed[source] || is_needed[id];
    }
    return is_needed;
  }

  void place(NodeId id) {
    const Node& node = program_[id];
    std::size_t& depth = depths_[id];
    if (const auto sampler = sampler_of_.find(id); sampler != sampler_of_.end()) {
      const Phase& phase = samplers_[sampler->second];
      if (id == phase.sample.token) stages_[depth].others.push_back(phase);
      ++depth;
    } else if (const auto match = as_rescaled_sum(program_.nodes, id); match && rescale_) {
      stages_[depth - 1].reductions.rescaled.push_back(*match);
    } else if (placed_maximum(program_.nodes, id)) {
      stages_[depth - 1].reductions.places.push_back(id);
    } else if (node.kind == Kind::top_k) {
      if (residence_ != Residence::streamed) hold(node.slots[0]);
      stages_[depth++].others.push_back({.method = Method::top_k, .subject = id});
    } else if (node.kind == Kind::gather) {
      hold(node.slots[0]);
      depth = std::max(depth, depths_[node.slots[0]] + 1);
    } else if (node.is_search()) {
      stages_[depth++].others.push_back(
          {.reductions = {id}, .method = Method::cutoff, .subject = id});
    } else if (can_look_up(id)) {
      stages_[depth].others.push_back({.method = Method::look_up, .subject = id});
    } else if (node.is_reduction() || node.is_scan()) {
      Stage& stage = stages_[depth++];
      Phase& phase =
          node.is_scan() && residence_ == Residence::in_chunks ? stage.scans : stage.reductions;
      phase.reductions.push_back(id);
      phase.is_scan = phase.is_scan || node.is_scan();
    }
  }

  void hold(NodeId value) {
    if (held_.insert(value).second)
      stages_[depths_[value]].others.push_back({.method = Method::hold, .subject = value});
  }

  // Each later loop reads the column anew, so no output may have taken its place.
  [[nodiscard]] bool can_look_up(NodeId id) const {
    return residence_ == Residence::streamed && program_.searches_in_stream() &&
           !program_.stores_along_rows() && picked_column(program_.nodes, id) &&
           is_pointwise(program_.nodes, program_[id].slots[0]);
  }

  const Program& program_;
  bool rescale_;
  Residence residence_;
  std::vector<Phase> samplers_;
  std::map<NodeId, std::size_t> sampler_of_;

  // By node: the stages until its value is known.
  std::vector<std::size_t> depths_ = std::vector<std::size_t>(program_.nodes.size());
  std::map<std::size_t, Stage> stages_;
  std::set<NodeId> held_;
};

}  // namespace

std::vector<NodeId> Phase::results() const {
  std::vector<NodeId> all = reductions;
  for (const RescaledSum& match : rescaled) all.push_back(match.sum);
  all.insert(all.end(), places.begin(), places.end());
  return all;
}

std::vector<Phase> find_phases(const Program& program, bool rescale, Residence residence) {
  return PhaseFinder(program, rescale, residence).phases();
}

std::size_t phases_before(const Program& program, const std::vector<Phase>& phases, NodeId id) {
  std::vector<std::size_t> counts(program.nodes.size());
  std::vector<std::size_t> until_held(program.nodes.size());
  for (std::size_t index = 0; index < phases.size(); ++index) {
    const Phase& phase = phases[index];
    for (const NodeId result : phase.results()) counts[result] = index + 1;
    if (!phase.reduces())
      (phase.method == Method::hold ? until_held : counts)[phase.subject] = index + 1;
  }
  for (NodeId each = 0; each <= id; ++each) {
    if (program[each].kind == Kind::gather) counts[each] = until_held[program[each].slots[0]];
    for (const NodeId operand : program[each].operands())
      counts[each] = std::max(counts[each], counts[operand]);
  }
  return counts[id];
}

std::vector<NodeId> values_read_by(const Program& program, const Phase& phase) {
  if (phase.reduces()) return {};
  if (phase.method == Method::sample) return {phase.sample.operands.logits};
  if (phase.method == Method::hold) return {phase.subject};
  const Node& node = program[phase.subject];
  const bool has_weight = phase.method == Method::cutoff && !counts_elements(program.nodes, node);
  return {node.slots.begin(), node.slots.begin() + (has_weight ? 2 : 1)};
}

bool comes_in_order(const Program& program, NodeId id) {
  return takes_elements_of(program.nodes, id, [&](const Node& node) {
    return node.is_scan() || node.kind == Kind::philox ||
           (node.kind == Kind::input && !program.is_tiled(node.index()));
  });
}

}  // namespace rowjit
