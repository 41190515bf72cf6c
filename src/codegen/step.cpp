#include "codegen/step.hpp"

#include <algorithm>

#include "codegen/names.hpp"
#include "codegen/phase.hpp"
#include "codegen/row_sums.hpp"
#include "codegen/search.hpp"
#include "codegen/transfers.hpp"
#include "codegen/values.hpp"

namespace rowjit {
namespace {

using Role = Step::Role;

// A later step of a split must go through each earlier scan again: the workspace has only what
// comes before its chunk.
Passes passes_of(const Program& program, const Plan& plan, const Step& step) {
  if (step.role == Role::merge) return {};
  std::vector<Phase> phases;
  for (std::size_t i = 0; i < plan.phases.size(); ++i) {
    if (step.role == Role::whole || i == step.phase || (i < step.phase && plan.phases[i].is_scan)) {
      phases.push_back(plan.phases[i]);
    }
  }
  return trace_passes(program, phases, step.role == Role::whole || step.role == Role::finish,
                      plan.schedule.keep);
}

class StepWriter {
 public:
  StepWriter(const Signature& signature, const Bucket& bucket, const Plan& plan, const Step& step)
      : program_(*signature.program),
        bucket_(bucket),
        plan_(plan),
        schedule_(plan.schedule),
        step_(step),
        passes_(passes_of(program_, plan, step)),
        values_(signature, bucket, passes_.reused, code_),
        transfers_(signature, bucket, schedule_, values_, code_),
        phases_(program_, plan, step, values_, code_, [this] { close_pass(); }) {}

  Code write() {
    open();
    if (plan_.takes_rounds(step_)) {
      wait_for_inputs(schedule_, code_);
      load_early_sums(program_, code_);
      code_.paragraph();
      code_.nest("for (u32 at = rounds.group(); at < sums.row_tiles; at += rounds.groups()) {",
                 [&] {
                   place_tile();
                   work_on_tile();
                   if (plan_.shared_bytes > 0)
                     code_.line("sync_block();  // The next round uses the same shared memory.");
                 });
    } else if (step_.role == Role::search) {
      search_chunks();
    } else if (is_leg()) {
      place_tile();
      load_early_sums(program_, code_);
      work_on_tile();
      if (!is_output_step()) code_.line("leg.hand_over();");
    } else {
      place_tile();
      wait_for_inputs(schedule_, code_);
      load_early_sums(program_, code_);
      work_on_tile();
    }
    if (sums_rows()) leave_row_sums(program_, code_);
    return code_;
  }

 private:
  [[nodiscard]] bool is_output_step() const { return &step_ == &plan_.output_step(); }
  [[nodiscard]] bool is_leg() const { return !plan_.legs.empty(); }
  [[nodiscard]] bool is_last_pass_of_relay() const {
    return is_leg() && step_.phase + 1 == (plan_.legs.size() + 1) / 2;
  }
  [[nodiscard]] bool sums_rows() const { return plan_.sums_rows() && is_output_step(); }

  [[nodiscard]] std::string block() const {
    if (is_leg()) return "leg.block";
    if (step_.role == Role::search) return "block_index() * chunks + chunk";
    if (!plan_.takes_rounds(step_))
      return step_.phase % 2 == 0 ? "block_index()" : "block_index_backward()";
    return schedule_.lies_across_rows()
               ? "rounds.block_of(at, tiles_side_by_side<Schedule>(layout.axes.sizes[0]))"
               : "rounds.block_of(at)";
  }

  [[nodiscard]] std::string chunks() const {
    return step_.role == Role::whole ? std::to_string(schedule_.cluster_blocks) : "chunks";
  }

  [[nodiscard]] std::string tile() const {
    if (step_.role == Role::merge)
      return fmt::format("tile_of_merge<Merge>(width, {})",
                         is_leg() ? "leg.block" : "block_index()");
    if (schedule_.lies_across_rows()) {
      return fmt::format("tile_of_columns<Schedule>(width, layout.axes.sizes[0], {}, {})", block(),
                         chunks());
    }
    if (step_.role != Role::whole) {
      const std::string chunk = fmt::format("tile_of_chunk<Schedule>(width, {})", block());
      return is_last_pass_of_relay() ? "for_last_use(" + chunk + ")" : chunk;
    }
    if (schedule_.strategy == Strategy::cluster) return "tile_of_cluster<Schedule>(width)";
    return fmt::format("tile_of_whole_rows<Schedule>(rows, width, {})", block());
  }

  void open() {
    if (step_.role == Role::merge) {
      code_.line("using Merge = MergeSchedule<{}>;", plan_.threads(step_));
      code_.line("auto& exchange = shared_memory<BlockExchange<Merge, {}>>();",
                 partial_type(step_.phase));
    } else if (plan_.shared_bytes > 0 && !is_leg()) {
      code_.line("Shared& shared = shared_memory<Shared>();");
    }
    if (step_.role != Role::whole && !is_leg())
      code_.line("const u32 chunks = chunks_per_row<Schedule>(width);");
    if (!sums_rows()) return;
    code_.line("const Rounds rounds{{{}}};", chunks());
    declare_row_sums(program_, code_);
  }

  void place_tile() {
    code_.line("{}auto tile = {};", schedule_.row_turns == 1 ? "const " : "", tile());
    if (!bucket_.is_dense) code_.line("const RowOffsets offsets(tile, layout);");
    if (schedule_.strategy == Strategy::cluster && !plan_.phases.empty()) {
      for (std::size_t phase = 1; phase <= plan_.phases.size(); ++phase) {
        code_.line("shared.exchange{}.open();", phase);
      }
      code_.line("cluster_arrive();");
    }
  }

  void load_tile() {
    transfers_.load_tile(passes_.inputs);
    if (plan_.takes_rounds(step_)) {
      transfers_.prefetch_next_tile(passes_.inputs);
    } else {
      transfers_.issue_loads();  // In rounds, its branch would cost more than it gains.
    }
  }

  void work_on_tile() {
    code_.paragraph();
    if (schedule_.row_turns == 1) {
      transfers_.load_row_inputs();
      load_tile();
      if (is_leg() && &step_ != plan_.legs.data()) code_.line("leg.wait_for_earlier_legs();");
      compute();
    } else {
      load_tile();
      transfers_.declare_outputs();
      code_.paragraph();
      code_.line("#pragma unroll");
      code_.nest("for (tile.turn = 0; tile.turn < Schedule::kRowTurns; ++tile.turn) {", [&] {
        transfers_.load_row_inputs();
        compute();
        transfers_.next_turn();
      });
    }
    if (is_output_step()) transfers_.store_outputs();
  }

  void compute() {
    if (step_.role == Role::whole) {
      for (std::size_t phase = 0; phase < plan_.phases.size(); ++phase)
        phases_.reduce_on_chip(phase);
    } else {
      for (std::size_t phase = 0; phase < step_.phase; ++phase) phases_.recall(phase);
      if (step_.role == Role::partial) phases_.reduce_chunk();
      if (step_.role == Role::merge) phases_.merge_chunks();
    }
    if (is_output_step()) write_outputs();
  }

  void close_pass() {
    if (!schedule_.keep && std::exchange(has_made_pass_, true)) transfers_.forget_inputs();
    values_.close_pass();
  }

  void search_chunks() {
    wait_for_inputs(schedule_, code_);
    load_early_sums(program_, code_);
    SearchWriter search(program_, plan_, step_.phase, values_, code_);
    search.repeat([&] {
      code_.nest("for (u32 chunk = 0; chunk < chunks; ++chunk) {", [&] {
        place_tile();
        work_on_tile();
        search.prepare_pass([&] { close_pass(); });
        search.write_pass();
        code_.line("sync_block();  // The next chunk uses the same shared memory.");
      });
    });
    code_.line("const auto tile = tile_of_chunk<Schedule>(width, block_index() * chunks);");
    code_.line("{}.set_total({{{}}});", row_partials(step_.phase), search.result());
  }

  void write_outputs() {
    code_.paragraph("The outputs.");
    if (schedule_.row_turns == 1) transfers_.declare_outputs();
    add_to_row_sums(program_, values_, code_);
    std::vector<std::pair<std::size_t, Expression>> elements;
    const bool are_several =
        std::ranges::count(program_.outputs, Extent::element, &Output::extent) > 1;
    std::size_t operand = program_.inputs.size();
    for (const Output& output : program_.outputs) {
      if (output.extent == Extent::row) {
        transfers_.store_for_row(operand, values_.value(output.node).text);
      } else if (output.extent == Extent::element) {
        elements.emplace_back(
            operand, are_several ? values_.evaluated(output.node) : values_.value(output.node));
      }
      ++operand;
    }
    for (const auto& [target, value] : elements) {
      values_.pass().line("{}.set(i, {});", view_name(program_, target), value.text);
    }
    if (!values_.pass().empty()) close_pass();
  }

  const Program& program_;
  const Bucket& bucket_;
  const Plan& plan_;
  const Schedule& schedule_;
  const Step& step_;
  Passes passes_;
  Code code_;
  ValueWriter values_;
  TransferWriter transfers_;
  PhaseWriter phases_;
  bool has_made_pass_ = false;
};

Code write_relay(const Signature& signature, const Bucket& bucket, const Plan& plan) {
  Code code;
  code.line("Shared& shared = shared_memory<Shared>();");
  code.line("const u32 chunks = chunks_per_row<Schedule>(width);");
  wait_for_inputs(plan.schedule, code);
  code.line("const Leg<{}> leg(relay, rows, chunks, &shared.ticket);", plan.legs.size());
  for (std::size_t i = 0; i < plan.legs.size(); ++i) {
    code.paragraph();
    code.block(fmt::format("if (leg.number == {}) {{", i),
               StepWriter(signature, bucket, plan, plan.legs[i]).write(), "}");
  }
  return code;
}

Code write_reset(const Schedule& schedule) {
  Code code;
  wait_for_inputs(schedule, code);
  code.line("relay.reset<Schedule>(rows);");
  return code;
}

}  // namespace

Code write_step(const Signature& signature, const Bucket& bucket, const Plan& plan,
                const Step& step) {
  if (step.role == Role::total) return write_totals(signature, bucket, plan.schedule);
  if (step.role == Role::early) return write_early_sums(signature, bucket, plan.schedule);
  if (step.role == Role::early_total) return write_early_totals(*signature.program, plan.schedule);
  if (step.role == Role::reset) return write_reset(plan.schedule);
  if (step.role == Role::relay) return write_relay(signature, bucket, plan);
  return StepWriter(signature, bucket, plan, step).write();
}

}  // namespace rowjit
