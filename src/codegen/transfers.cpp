// The statements that move operands between memory and a kernel's threads.
#include "codegen/statements.hpp"

namespace rowjit {

namespace {

std::string entry_name(std::size_t table) { return fmt::format("entry{}", table); }

}  // namespace

void StatementWriter::operator()(const ChooseEntry& entry) {
  code_.line("const TableEntry {}({}, table{}, {});", entry_name(entry.operand),
             pointer_name(program_, entry.operand), entry.operand,
             value_for_row(program_.index_of(entry.operand)));
}

void StatementWriter::operator()(const Load& load) {
  const View& view = module_.views[load.operand];
  const std::string own = view_name(program_, load.operand);
  const std::string pointer = pointer_name(program_, load.operand);
  const std::string stride = column_stride(view, load.operand);
  const auto if_there = [&](const std::string& loading) {
    if (!program_.is_table(load.operand)) return loading;
    return fmt::format("{}.or_zero([&] {{ return {}; }})", entry_name(load.operand), loading);
  };
  if (!has_columns(view.extent)) {
    code_.line("const auto {} = {};", own, if_there(value_for_row(load.operand)));
  } else if (view.extent == Extent::group) {
    code_.line("const auto {} = {};", own,
               if_there(fmt::format("load_for_groups<{}>(tile, {}, {})", view.group,
                                    row_of(load.operand), stride)));
  } else if (view.extent == Extent::pick) {
    code_.line("[[maybe_unused]] const auto {} = input_for_picks(tile, {}, {});", own,
               row_of(load.operand), stride);
  } else if (load.is_one_column) {
    code_.line("const OneColumn {}{{{}}};", own,
               if_there(fmt::format("look_up({}, {}, tile.column(0), width)", row_of(load.operand),
                                    stride)));
  } else if (load.comes_with_previous) {
    code_.line("const auto {} = {}.second();", own, view_name(program_, load.operand - 1));
  } else if (view.repeats) {
    code_.line("RepeatedInput {}(tile, {}, width);", own, pointer);
  } else if (view.is_read_at_use) {
    declare_input_at_use(load.operand);
  } else {
    const std::string end = end_of(load);
    declare_view(load.operand, end);
    if (view.access == Access::staged)
      code_.line("{}.start_load({}{});", own, place_of(load.operand), end);
  }
}

void StatementWriter::operator()(const OpenOutput& output) {
  if (!output.replaces_input) return declare_view(output.operand);
  code_.line("const auto& {} = {};  // Each result takes the place of its input.",
             view_name(program_, output.operand),
             view_name(program_, module_.views[output.operand].stage));
}

void StatementWriter::operator()(const Transfer& transfer) {
  const std::string own = view_name(program_, transfer.operand);
  switch (transfer.action) {
    case Transfer::Action::prefetch:
      return code_.line("rounds.prefetch_next(tile, {}, rows);",
                        pointer_name(program_, transfer.operand));
    case Transfer::Action::next_turn:
      return code_.line("{}.next_turn();", own);
    case Transfer::Action::store:
      return code_.line("{}.store_to({});", own, place_of(transfer.operand));
  }
}

void StatementWriter::write_store(std::size_t operand, const std::string& value) {
  const View& view = module_.views[operand];
  const std::string pointer = pointer_name(program_, operand);
  switch (view.extent) {
    case Extent::element:
      return values_->pass().line("{}.set(i, {});", view_name(program_, operand), value);
    case Extent::column:
      return values_->pass().line("tile.store_for_column({}, {}, {});", pointer,
                                  column_stride(view, operand), value);
    case Extent::group:
      return values_->pass().line("store_for_group<{}>(tile, i, {}, {}, {});", view.group,
                                  row_of(operand), column_stride(view, operand), value);
    case Extent::pick:
      return code_.line("store_picks(tile, {}, {}, {}, {});", rounds_code(program_, view.picks),
                        row_of(operand), column_stride(view, operand), value);
    case Extent::row:
      return code_.line("tile.store_for_row({}, {});", row_of(operand), value);
    case Extent::call:
      return code_.line("tile.store_for_call({}, {});", pointer, value);
  }
}

std::string StatementWriter::value_for_row(std::size_t operand) const {
  return module_.views[operand].extent == Extent::call
             ? fmt::format("load_value({})", pointer_name(program_, operand))
             : fmt::format("tile.load_for_row({})", row_of(operand));
}

// The thread's row; for a dense tile that is staged as one run, the block's first.
std::string StatementWriter::row_of(std::size_t operand) const {
  const View& view = module_.views[operand];
  std::string pointer = pointer_name(program_, operand);
  if (view.extent == Extent::column) return pointer;
  if (program_.is_table(operand)) return entry_name(operand) + ".data";
  if (view.addresses != View::Addresses::dense)
    return fmt::format("{} + offsets.of[{}]", pointer, operand);
  if (view.extent == Extent::group)
    return fmt::format("{} + tile.row() * groups_in<{}>(width)", pointer, view.group);
  if (view.picks) return fmt::format("{} + tile.row() * {}", pointer, count_code(view.picks));
  if (view.extent != Extent::element) return pointer + " + tile.row()";
  const bool is_one_run = view.access == Access::staged && view.staging == View::Staging::one_run;
  return fmt::format("{} + tile.{} * width", pointer, is_one_run ? "first_row" : "row()");
}

// The row, and the stride along it where that need not be 1.
std::string StatementWriter::place_of(std::size_t operand) const {
  const View& view = module_.views[operand];
  const bool is_staged = view.access == Access::staged;
  if (is_staged && view.staging >= View::Staging::columns) {
    return fmt::format("{}, layout.operands[{}]{}", row_of(operand), operand,
                       view.staging <= View::Staging::box ? ", offsets.seams" : "");
  }
  const bool may_have_stride = view.access == Access::scalar || view.is_spaced() ||
                               (view.access == Access::shifted && operand < program_.inputs.size());
  if (!may_have_stride) return row_of(operand);
  return row_of(operand) + ", " + column_stride(view, operand);
}

// A further argument that gives the first column that need not be read, or nothing.
std::string StatementWriter::end_of(const Load& load) {
  std::string end = program_.is_table(load.operand) ? entry_name(load.operand) + ".end(width)" : "";
  for (const NodeId id : load.limits) {
    std::string limit = values_->value(program_[id].slots[1]).text;
    if (program_[id].kind == Kind::less_equal) limit = fmt::format("minimum({}, width) + 1", limit);
    end = end.empty() ? limit : fmt::format("minimum({}, {})", end, limit);
  }
  return end.empty() ? "" : ", " + end;
}

void StatementWriter::declare_input_at_use(std::size_t operand) {
  const View& view = module_.views[operand];
  std::string row = row_of(operand);
  if (view.is_prefetched)
    code_.line("prefetch_unless_shared(tile, {}, layout.operands[{}].rows[0]);", row, operand);
  // A thread past the last row reads the first.
  if (view.extent == Extent::element)
    row = fmt::format("tile.has_row() ? {} : {}", row, pointer_name(program_, operand));
  code_.line("{} {}(tile, {}, {});", view.is_spaced() ? "LateSpacedInput" : "ColumnInput",
             view_name(program_, operand), row, column_stride(view, operand));
}

void StatementWriter::declare_view(std::size_t operand, const std::string& end) {
  const View& view = module_.views[operand];
  const std::string own = view_name(program_, operand);
  const std::string_view role = operand < program_.inputs.size() ? "Input" : "Output";
  if (view.access == Access::scalar)
    return code_.line("Scalar{} {}(tile, {}{});", role, own, place_of(operand), end);
  const std::string types = fmt::format("Schedule, {}", name_of(view.dtype));
  if (view.place_in_pair && role == "Input") {
    return code_.line("const PairedInput<{}> {}(tile, {}, {}{});", types, own, row_of(operand),
                      *view.place_in_pair, end);
  }
  if (view.place_in_pair == 0)
    return code_.line("PairedOutput<{}> {}(tile, {});", types, own, row_of(operand));
  if (view.place_in_pair)
    return code_.line("const auto {} = {}.second();", own, view_name(program_, operand - 1));
  if (view.is_spaced()) {
    return code_.line("Spaced{}{} {}(tile, {}{});", role, role == "Input" ? "<" + types + ">" : "",
                      own, place_of(operand), end);
  }
  if (view.access != Access::staged) {
    return code_.line("{}{}<{}> {}(tile, {}{});",
                      view.access == Access::direct ? "Direct" : "Shifted", role, types, own,
                      place_of(operand), end);
  }
  const std::string stage = view_name(program_, view.stage);
  switch (view.staging) {
    case View::Staging::columns:
      return code_.line("StagedColumns<{}> {}(shared.{}, tile);", types, own, stage);
    case View::Staging::box:
      return code_.line("StagedBox<{}> {}(shared.{}, tile);", types, own, stage);
    case View::Staging::interleaved:
      return code_.line("StagedInterleaved<{}> {}(shared.{}, tile, {});", types, own, stage,
                        place_of(operand));
    case View::Staging::groups:
      return code_.line("StagedGroups<{}> {}(shared.{}, tile, layout.axes);", types, own, stage);
    case View::Staging::one_run:
    case View::Staging::each_row:
      return code_.line("StagedRows<{}, {}> {}(shared.{}, tile, {});", types,
                        view.staging == View::Staging::one_run ? "BlockTeam" : "RowTeam", own,
                        stage, row_of(operand));
  }
}

}  // namespace rowjit
