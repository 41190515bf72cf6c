#include "codegen/step.hpp"

#include <algorithm>

#include "codegen/names.hpp"
#include "codegen/values.hpp"
#include "schedule/operands.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

using Role = Step::Role;

Passes passes_of(const Program& program, const Plan& plan, const Step& step) {
  const std::span<const Phase> phases(plan.phases);
  if (step.role == Role::whole) return trace_passes(program, phases, true);
  if (step.role == Role::partial)
    return trace_passes(program, phases.subspan(step.phase, 1), false);
  return trace_passes(program, {}, step.role == Role::finish);
}

class StepWriter {
 public:
  StepWriter(const Signature& signature, const Plan& plan, const Step& step)
      : signature_(signature),
        program_(*signature.program),
        plan_(plan),
        schedule_(plan.schedule),
        step_(step),
        passes_(passes_of(program_, plan, step)),
        values_(signature, schedule_.keep ? passes_.reused : std::set<NodeId>{}, code_) {}

  Code write() {
    open();
    load_inputs();
    if (step_.role == Role::whole) {
      for (std::size_t phase = 0; phase < plan_.phases.size(); ++phase) reduce_on_chip(phase);
    } else {
      read_totals();
      if (step_.role == Role::partial) reduce_chunk();
      if (step_.role == Role::merge) merge_chunks();
    }
    if (&step_ == &plan_.steps.back()) write_outputs();
    return code_;
  }

 private:
  [[nodiscard]] std::string name(NodeId id) const { return value_name(program_, id); }
  [[nodiscard]] std::string_view functor(NodeId id) const {
    return facts_of(program_[id].kind).cuda;
  }
  [[nodiscard]] std::string_view dtype(std::size_t operand) const {
    return name_of(signature_.dtypes[operand]);
  }

  [[nodiscard]] std::string tile() const {
    if (step_.role == Role::merge) return "tile_of_merge<Schedule>(width)";
    if (step_.role != Role::whole) {
      return fmt::format("tile_of_chunk<Schedule>(width, Direction::{})",
                         step_.phase % 2 == 0 ? "kForward" : "kBackward");
    }
    return schedule_.strategy == Strategy::cluster ? "tile_of_cluster<Schedule>(width)"
                                                   : "tile_of_whole_rows<Schedule>(rows, width)";
  }

  void open() {
    if (plan_.shared_bytes > 0) code_.line("Shared& shared = shared_memory<Shared>();");
    code_.line("const Tile<Schedule> tile = {};", tile());
    if (schedule_.strategy == Strategy::cluster && !plan_.phases.empty()) {
      for (std::size_t phase = 1; phase <= plan_.phases.size(); ++phase) {
        code_.line("shared.exchange{}.open();", phase);
      }
      code_.line("cluster_arrive();");
    }
    if (schedule_.dependent_launch) {
      code_.line("wait_for_previous_kernel();");
      code_.line("let_next_kernel_start();");
    }
  }

  void declare_staged(std::size_t operand, std::size_t stage) {
    code_.line("const StagedRows<Schedule, {}> {}(shared.{}, tile, {});", dtype(operand),
               view_name(program_, operand), view_name(program_, stage),
               pointer_name(program_, operand));
  }

  void load_inputs() {
    if (passes_.inputs.empty()) return;
    code_.paragraph();
    for (const std::size_t input : passes_.inputs) {
      const std::string view = view_name(program_, input);
      const std::string pointer = pointer_name(program_, input);
      if (schedule_.access == Access::direct) {
        code_.line("DirectInput<Schedule, {}> {}(tile, {});", dtype(input), view, pointer);
      } else {
        declare_staged(input, input);
        code_.line("{}.start_load({});", view, pointer);
      }
    }
    if (schedule_.access == Access::staged) code_.line("finish_loads();");
  }

  void close_pass() {
    if (schedule_.access == Access::direct && !schedule_.keep &&
        std::exchange(has_made_pass_, true)) {
      for (const std::size_t input : passes_.inputs) {
        code_.line("{}.forget();", view_name(program_, input));
      }
    }
    values_.close_pass();
  }

  // One pass that adds a term to each reduction, after which the lanes of a warp combine theirs.
  void accumulate(const std::vector<std::pair<NodeId, Expression>>& terms) {
    if (terms.empty()) return;
    for (const auto& [id, term] : terms) {
      code_.line("{0} {1} = {2}::identity<{0}>();", cuda_type(program_[id].type), name(id),
                 functor(id));
      values_.pass().line("tile.accumulate<{}>({}, i, {});", functor(id), name(id), term.text);
    }
    close_pass();
    for (const auto& [id, term] : terms) {
      code_.line("{0} = tile.reduce_warp<{1}>({0});", name(id), functor(id));
    }
  }

  void reduce_within_warp(std::size_t index) {
    const Phase& phase = plan_.phases[index];
    code_.paragraph(fmt::format("Phase {}.", index + 1));
    std::vector<std::pair<NodeId, Expression>> terms;
    for (const NodeId id : phase.reductions) {
      terms.emplace_back(id, values_.value(program_[id].slots[0]));
    }
    accumulate(terms);
    terms.clear();
    for (const RescaledSum& match : phase.rescaled) {
      const std::string pivot = name(match.max) + "_pivot";
      code_.line("const Real {} = pivot({});", pivot, name(match.max));
      terms.emplace_back(match.sum, values_.provisional_exp(match, pivot));
    }
    accumulate(terms);
  }

  [[nodiscard]] std::string results(std::size_t phase) const {
    std::vector<std::string> names;
    for (const NodeId id : plan_.phases[phase].results()) names.push_back(name(id));
    return "{" + join(names, ", ") + "}";
  }

  // Sets each result of a phase from the partial results in `parts`. Until the last merge, a
  // maximum of -inf says nothing about the row.
  void merge(std::size_t phase, const std::string& parts, bool is_last) {
    const auto reduce = [&](NodeId id, const std::string& scale) {
      Code term;
      term.line("return part.{}{};", name(id), scale);
      code_.block(fmt::format("{} = {}.reduce<{}>([&](const {}& part) {{", name(id), parts,
                              functor(id), partial_type(phase)),
                  term, "});");
    };
    for (const NodeId id : plan_.phases[phase].reductions) reduce(id, "");
    for (const RescaledSum& match : plan_.phases[phase].rescaled) {
      const std::string max = name(match.max);
      reduce(match.sum,
             fmt::format(" * exp(part.{} - {})", max, is_last ? max : "pivot(" + max + ")"));
    }
  }

  void merge_warps(std::size_t phase, bool is_last) {
    const std::size_t number = phase + 1;
    code_.paragraph("The warps exchange their results.");
    code_.line("const {} own{}{};", partial_type(phase), number, results(phase));
    if (schedule_.strategy == Strategy::cluster && phase == 0) code_.line("cluster_wait();");
    code_.line("const auto warps{0} = shared.exchange{0}.gather(own{0});", number);
    merge(phase, fmt::format("warps{}", number), is_last);
  }

  void reduce_on_chip(std::size_t phase) {
    reduce_within_warp(phase);
    if (schedule_.strategy == Strategy::warp) return;
    merge_warps(phase, true);
    for (const RescaledSum& match : plan_.phases[phase].rescaled) {
      values_.rescale_kept_exp(match, fmt::format("own{}.{}", phase + 1, name(match.max)));
    }
  }

  [[nodiscard]] static std::string row_partials(std::size_t phase) {
    return fmt::format("RowPartials(tile, workspace, &Slot::phase{})", phase + 1);
  }

  void read_totals() {
    for (std::size_t phase = 0; phase < step_.phase; ++phase) {
      code_.paragraph(fmt::format("The results of phase {}.", phase + 1));
      code_.line("const {} total{} = {}.total();", partial_type(phase), phase + 1,
                 row_partials(phase));
      for (const NodeId id : plan_.phases[phase].results()) {
        code_.line("const {0} {1} = total{2}.{1};", cuda_type(program_[id].type), name(id),
                   phase + 1);
      }
    }
  }

  void reduce_chunk() {
    reduce_within_warp(step_.phase);
    merge_warps(step_.phase, false);
    code_.line("{}.set_chunk(tile, {});", row_partials(step_.phase), results(step_.phase));
  }

  void merge_chunks() {
    code_.paragraph("Each warp merges its share of the chunks.");
    code_.line("const auto chunks = {};", row_partials(step_.phase));
    for (const NodeId id : plan_.phases[step_.phase].results()) {
      code_.line("{} {};", cuda_type(program_[id].type), name(id));
    }
    merge(step_.phase, "chunks", false);
    merge_warps(step_.phase, true);
    code_.line("chunks.set_total({});", results(step_.phase));
  }

  void declare_output(std::size_t operand) {
    const std::string view = view_name(program_, operand);
    const std::size_t stage = stage_owners(signature_)[operand];
    if (schedule_.access == Access::direct) {
      code_.line("DirectOutput<Schedule, {}> {}(tile, {});", dtype(operand), view,
                 pointer_name(program_, operand));
    } else if (passes_.inputs.contains(stage)) {
      code_.line("const auto& {} = {};  // Each result takes the place of its input.", view,
                 view_name(program_, stage));
    } else {
      declare_staged(operand, stage);
    }
  }

  void write_outputs() {
    code_.paragraph("The outputs.");
    std::vector<std::pair<std::size_t, Expression>> elements;
    const bool are_several = std::ranges::count(program_.outputs, false, &Output::per_row) > 1;
    std::size_t operand = program_.inputs.size();
    for (const Output& output : program_.outputs) {
      if (output.per_row) {
        code_.line("tile.store_for_row({}, {});", pointer_name(program_, operand),
                   values_.value(output.node).text);
      } else {
        declare_output(operand);
        elements.emplace_back(
            operand, are_several ? values_.evaluated(output.node) : values_.value(output.node));
      }
      ++operand;
    }
    if (elements.empty()) return;
    for (const auto& [target, value] : elements) {
      values_.pass().line("{}.set(i, {});", view_name(program_, target), value.text);
    }
    close_pass();
    if (schedule_.access != Access::staged) return;
    code_.line("sync_block();");
    for (const auto& [target, value] : elements) {
      code_.line("{}.store_to({});", view_name(program_, target), pointer_name(program_, target));
    }
  }

  const Signature& signature_;
  const Program& program_;
  const Plan& plan_;
  const Schedule& schedule_;
  const Step& step_;
  Passes passes_;
  Code code_;
  ValueWriter values_;
  bool has_made_pass_ = false;
};

}  // namespace

Code write_step(const Signature& signature, const Plan& plan, const Step& step) {
  return StepWriter(signature, plan, step).write();
}

}  // namespace rowjit
