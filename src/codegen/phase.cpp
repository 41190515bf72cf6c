#include "codegen/phase.hpp"

#include <algorithm>

#include "codegen/search.hpp"
#include "support/text.hpp"

namespace rowjit {

PhaseWriter::PhaseWriter(const Program& program, const Plan& plan, const Step& step,
                         ValueWriter& values, Code& code, std::function<void()> close_pass)
    : program_(program),
      plan_(plan),
      schedule_(plan.schedule),
      step_(step),
      values_(values),
      code_(code),
      close_pass_(std::move(close_pass)) {}

void PhaseWriter::combine_lanes(NodeId id) {
  if (program_[id].is_scan()) {
    code_.line("{} {} = tile.scan_warp<{}>({});", type(id), before(id), functor(id), name(id));
  } else {
    code_.line("{0} = tile.reduce_warp<{1}>({0});", name(id), functor(id));
  }
}

void PhaseWriter::declare_result(NodeId id) {
  code_.line("{0} {1} = {2}::identity<{0}>();", type(id), name(id), functor(id));
}

// One pass that adds a term to each reduction, after which the lanes of a warp combine theirs.
void PhaseWriter::accumulate(const std::vector<std::pair<NodeId, Expression>>& terms) {
  if (terms.empty()) return;
  for (const auto& [id, term] : terms) {
    if (program_[id].runs_backward()) {
      const std::string own = own_results_name(program_, id);
      code_.line("{} {}[Tile<Schedule>::kElementsPerThread] = {{}};", type(id), own);
      values_.pass().line("tile.accumulate<Sum>({}[i], i, {});", own, term.text);
    } else {
      declare_result(id);
      values_.pass().line("tile.accumulate<{}>({}, i, {});", functor(id), name(id), term.text);
    }
  }
  close_pass_();
  for (const auto& [id, term] : terms) {
    if (program_[id].runs_backward())
      code_.line("{} {} = sum_from_last({});", type(id), name(id), own_results_name(program_, id));
    combine_lanes(id);
  }
}

void PhaseWriter::reduce_within_warp(std::size_t index) {
  const Phase& phase = plan_.phases[index];
  code_.paragraph(fmt::format("Phase {}.", index + 1));
  std::vector<std::pair<NodeId, Expression>> terms;
  for (const NodeId id : phase.reductions) {
    if (!picked_column(program_.nodes, id)) terms.emplace_back(id, values_.term_of(id));
  }
  accumulate(terms);
  for (const NodeId id : phase.reductions) {
    if (const auto column = picked_column(program_.nodes, id)) {
      declare_result(id);
      values_.pick(id, *column);
      combine_lanes(id);
    }
  }
  terms.clear();
  for (const RescaledSum& match : phase.rescaled) {
    if (!match.weight) code_.line("const Real {0}_pivot = pivot({0});", name(match.max));
    terms.emplace_back(match.sum, values_.provisional_term(match, name(match.max) + "_pivot"));
  }
  accumulate(terms);
}

std::string PhaseWriter::results(std::size_t phase) const {
  std::vector<std::string> names;
  for (const NodeId id : plan_.phases[phase].results()) names.push_back(name(id));
  return "{" + join(names, ", ") + "}";
}

// Sets each result of a phase from the partial results in `parts`. Until the last merge, a
// maximum of -inf says nothing about the row.
void PhaseWriter::merge(std::size_t phase, const std::string& parts, bool is_last) {
  const auto reduce = [&](NodeId id, std::string_view method, const std::string& value = "") {
    const std::string open = fmt::format("{} = {}.{}<{}>([&](const {}& part) {{", name(id), parts,
                                         method, functor(id), partial_type(phase));
    if (value.empty()) return code_.line("{} return part.{}; }});", open, name(id));
    code_.nest(
        open, [&] { code_.line("return {};", value); }, "});");
  };
  for (const NodeId id : plan_.phases[phase].reductions) {
    if (!program_[id].is_scan()) {
      reduce(id, "reduce");
      continue;
    }
    reduce(id, "reduce_before");
    code_.line("{0} = {1}::combine({2}, {0});", before(id), functor(id), name(id));
    if (is_last) continue;
    // The last thread of a row then has the total.
    if (program_[id].runs_backward()) {
      reduce(id, "reduce");
    } else {
      code_.line("{0} = {1}::combine({0}, own{2}.{0});", name(id), functor(id), phase + 1);
    }
  }
  for (const RescaledSum& match : plan_.phases[phase].rescaled) {
    const std::string max = name(match.max);
    const Expression difference =
        spell(Kind::subtract, "-", {{"part." + max}, {is_last ? max : "pivot(" + max + ")"}});
    const std::string shift = values_.at_rate(match, difference).text;
    reduce(match.sum, "reduce",
           match.weight ? fmt::format("rescale_weighted(part.{}, part.{}, {})", name(match.sum),
                                      name(match.plain_sum), shift)
                        : fmt::format("part.{} * exp({})", name(match.sum), shift));
  }
}

void PhaseWriter::merge_warps(std::size_t phase, bool is_last) {
  const std::size_t number = phase + 1;
  code_.paragraph("The parts of the row exchange their results.");
  code_.line("const {} own{}{};", partial_type(phase), number, results(phase));
  if (schedule_.strategy == Strategy::cluster && phase == 0) code_.line("cluster_wait();");
  if (schedule_.strategy == Strategy::cluster && number == plan_.phases.size() &&
      std::ranges::none_of(program_.outputs, has_columns, &Output::extent)) {
    code_.line("if (!shared.exchange{0}.send_to_first(own{0})) return;", number);
    code_.line("const auto& parts{0} = shared.exchange{0}.receive();", number);
  } else {
    code_.line(
        "const auto& parts{0} = {1}.gather(own{0});", number,
        step_.role == Step::Role::merge ? "exchange" : fmt::format("shared.exchange{}", number));
  }
  merge(phase, fmt::format("parts{}", number), is_last);
}

void PhaseWriter::search_on_chip(std::size_t phase) {
  const std::string result = name(plan_.phases[phase].reductions.front());
  if (schedule_.strategy == Strategy::cluster && phase == 0) code_.line("cluster_wait();");
  SearchWriter search(program_, plan_, phase, values_, code_);
  search.prepare_pass(close_pass_);
  search.repeat([&] { search.write_pass(); });
  code_.line("const Real {} = {};", result, search.result());
}

void PhaseWriter::reduce_on_chip(std::size_t phase) {
  if (plan_.phases[phase].is_search) return search_on_chip(phase);
  reduce_within_warp(phase);
  if (!schedule_.exchanges()) return;
  merge_warps(phase, true);
  for (const RescaledSum& match : plan_.phases[phase].rescaled) {
    values_.rescale_kept_exp(match, fmt::format("own{}.{}", phase + 1, name(match.max)));
  }
}

std::string row_partials(std::size_t phase) {
  return fmt::format("RowPartials(tile, chunks, workspace, &Slot::phase{})", phase + 1);
}

void PhaseWriter::recall(std::size_t index) {
  const Phase& phase = plan_.phases[index];
  if (phase.is_scan && step_.role == Step::Role::merge) return;
  if (phase.is_scan) reduce_on_chip(index);
  code_.paragraph(fmt::format("The results of phase {}.", index + 1));
  code_.line("const {} merged{} = {}.{}();", partial_type(index), index + 1, row_partials(index),
             phase.is_scan ? "before_chunk" : "total");
  for (const NodeId id : phase.results()) {
    if (phase.is_scan) {
      code_.line("{0} = {1}::combine(merged{2}.{3}, {0});", before(id), functor(id), index + 1,
                 name(id));
    } else {
      code_.line("const {0} {1} = merged{2}.{1};", type(id), name(id), index + 1);
    }
  }
}

void PhaseWriter::reduce_chunk() {
  reduce_within_warp(step_.phase);
  merge_warps(step_.phase, false);
  code_.line("{}.set_chunk({});", row_partials(step_.phase), results(step_.phase));
}

void PhaseWriter::merge_chunks() {
  const Phase& phase = plan_.phases[step_.phase];
  const auto scan_run = [&](NodeId id, const std::string& start, bool replaces) {
    return fmt::format("slots.scan_run<{}>(&{}::{}, {}, {})", functor(id),
                       partial_type(step_.phase), name(id), start, replaces);
  };
  code_.paragraph("Each warp merges its share of the chunks.");
  code_.line("const auto slots = {};", row_partials(step_.phase));
  if (!phase.is_scan) {
    for (const NodeId id : phase.results()) code_.line("{} {};", type(id), name(id));
    merge(step_.phase, "slots", false);
    merge_warps(step_.phase, true);
    code_.line("slots.set_total({});", results(step_.phase));
    return;
  }
  for (const NodeId id : phase.reductions) {
    code_.line("{} {} = {};", type(id), name(id),
               scan_run(id, fmt::format("{}::identity<{}>()", functor(id), type(id)), false));
    combine_lanes(id);
  }
  merge_warps(step_.phase, true);
  for (const NodeId id : phase.reductions) code_.line("{};", scan_run(id, before(id), true));
}

}  // namespace rowjit
