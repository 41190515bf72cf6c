#include "codegen/statements.hpp"

#include <algorithm>

namespace rowjit {

void write_statements(const Signature& signature, const Module& module, const Launch& launch,
                      Code& code) {
  StatementWriter writer(signature, module, launch, code);
  for (const Statement& statement : launch.body) std::visit(writer, statement);
}

void StatementWriter::operator()(const WaitForPreviousKernel& wait) {
  std::string rows;
  for (const std::size_t input : wait.aimed_inputs) rows += ", " + row_of(input);
  if (!rows.empty()) code_.line("aim_loads(tile, rows{});", rows);
  code_.line("wait_for_previous_kernel();");
  code_.line("let_next_kernel_start();");
}

void StatementWriter::operator()(const BeginStage& begin) {
  around_stage_.emplace(*values_);
  code_.open(fmt::format("if (stage == {}) {{", begin.stage));
}

void StatementWriter::operator()(const EndStage& /*end*/) {
  code_.line("return;");
  code_.close();
  values_.emplace(*around_stage_);
}

void StatementWriter::operator()(const Name& name) {
  if (!name.is_lazy)
    return code_.line("const {} {} = {};", type(name.node), name.name,
                      values_->value(name.node).text);
  code_.open(fmt::format("const auto {} = [&]() -> {} {{", name.name, type(name.node)));
  code_.line("return {};", ValueWriter(*values_).value(name.node).text);
  code_.close("};");
}

void StatementWriter::operator()(const PlaceTile& tile) {
  tile_ = &tile;
  values_.emplace(signature_, module_.views, tile.kept,
                  std::min(module_.schedule.threads_per_row, kWarpLanes), code_);
  has_made_pass_ = false;
  code_.line("{}", tile.code);
  if (tile.has_rows && module_.views.front().addresses != View::Addresses::dense)
    code_.line("const RowOffsets offsets(tile, divisors, layout);");
  if (tile.shifted_to) code_.line("shift_to_packs(tile, {});", row_of(*tile.shifted_to));
}

void StatementWriter::operator()(const Pass& pass) {
  if (pass.only_column) {
    const NodeId sum = pass.terms.front().node;
    code_.line("{0} {1} = Sum::identity<{0}>();", type(sum), name(sum));
    return values_->pick(sum, *pass.only_column);
  }
  const auto sets_elements = [&](const Term& term) {
    return term.use == Term::Use::store && module_.views[term.operand].extent == Extent::element;
  };
  const bool are_several = std::ranges::count_if(pass.terms, sets_elements) > 1;
  // An output may take the place of an input, so nothing is set before all has been read.
  std::vector<std::pair<const Term*, std::string>> later;
  for (const Term& term : pass.terms) {
    std::string value = term_value(term, are_several && sets_elements(term)).text;
    if (sets_elements(term) || term.use == Term::Use::reduce ||
        term.use == Term::Use::sum_rescaled || term.use == Term::Use::find_place) {
      later.emplace_back(&term, std::move(value));
    } else {
      write_term(term, value);
    }
  }
  for (const auto& [term, value] : later) write_term(*term, value);
  if (!values_->pass().empty()) close_pass();
  for (const Term& term : pass.terms) {
    if (term.use == Term::Use::find_place)
      code_.line("i64 {0} = {0}_first.column(tile);", name(term.node));
    if (term.use == Term::Use::reduce_group) code_.line("{}.combine_lanes();", name(term.node));
  }
}

Expression StatementWriter::term_value(const Term& term, bool is_one_of_several_outputs) {
  if (term.use == Term::Use::store && module_.views[term.operand].picks)
    return values_->pick_function(term.node);
  if (term.takes_own_value())
    return is_one_of_several_outputs ? values_->evaluated(term.node) : values_->value(term.node);
  if (term.use == Term::Use::find_place) {
    const NodeId max = placed_maximum(program_.nodes, term.node).value();
    return {values_->value(program_[max].slots[0]).text + ", " + name(max)};
  }
  if (term.use != Term::Use::sum_rescaled) return values_->term_of(term.node);
  const RescaledSum match = as_rescaled_sum(program_.nodes, term.node).value();
  if (!match.weight) code_.line("const Real {0}_pivot = pivot({0});", name(match.max));
  return values_->provisional_term(match, name(match.max) + "_pivot");
}

void StatementWriter::write_term(const Term& term, const std::string& value) {
  const NodeId id = term.node;
  Code& pass = values_->pass();
  if (term.use == Term::Use::store) {
    write_store(term.operand, value);
  } else if (term.use == Term::Use::hold) {
    pass.line("{}.set(tile, i, {});", row_name(id), value);
  } else if (term.use == Term::Use::find_place) {
    code_.line("FirstPlace {}_first;", name(id));
    pass.line("{}_first.look_at(tile, i, {});", name(id), value);
  } else if (program_[id].reduces_groups()) {
    write_group_term(term, value);
  } else if (term.use == Term::Use::add_early) {
    code_.line("if (tile.has_row()) {0} = Sum::combine({0}, {1});", name(id), value);
  } else if (term.use == Term::Use::add_to_rows && varies_along_row(program_[id].level)) {
    pass.line("{}.add(tile, i, {});", name(id), value);
  } else if (term.use == Term::Use::add_to_rows) {
    code_.line("if (tile.is_first()) {}.add(tile, 0, {});", name(id), value);
  } else if (program_[id].runs_backward()) {
    const std::string own = own_results_name(program_, id);
    code_.line("{} {}[Tile<Schedule>::kElementsPerThread] = {{}};", type(id), own);
    pass.line("tile.accumulate<Sum>({}[i], i, {});", own, value);
  } else {
    code_.line("{0} {1} = {2}::identity<{0}>();", type(id), name(id), functor(id));
    pass.line("tile.accumulate<{}>({}, i, {});", functor(id), name(id), value);
  }
}

void StatementWriter::close_pass() {
  if (std::exchange(has_made_pass_, true)) {
    for (const std::size_t input : tile_->forgotten)
      code_.line("{}.forget();", view_name(program_, input));
  }
  values_->close_pass();
}

}  // namespace rowjit
