#include "codegen/transfers.hpp"

#include "codegen/names.hpp"
#include "schedule/operands.hpp"
#include "schedule/read_limits.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {

void wait_for_inputs(const Schedule& schedule, Code& code) {
  if (!schedule.dependent_launch) return;
  code.line("wait_for_previous_kernel();");
  code.line("let_next_kernel_start();");
}

TransferWriter::TransferWriter(const Signature& signature, const Bucket& bucket,
                               const Schedule& schedule, ValueWriter& values, Code& code)
    : signature_(signature),
      program_(*signature.program),
      bucket_(bucket),
      schedule_(schedule),
      values_(values),
      code_(code) {}

void TransferWriter::load_row_inputs() {
  for (const Node& node : program_.nodes) {
    if (node.kind != Kind::input || varies_along_row(node.level)) continue;
    const std::string view = view_name(program_, node.index());
    if (node.level == Level::row) {
      code_.line("const auto {} = tile.load_for_row({});", view, row_of(node.index()));
    } else {
      code_.line("const auto {} = load_value({});", view, pointer_name(program_, node.index()));
    }
  }
}

void TransferWriter::prefetch_next_tile(const std::set<std::size_t>& inputs) {
  // It pays only where registers leave room for few blocks. More, or very large tiles, crowd the
  // cache.
  const int tile_bytes = schedule_.columns_per_block() * column_bytes(signature_);
  const bool has_few_blocks =
      schedule_.keep || column_sum_bytes(signature_) > 4 || tile_bytes >= 64 * kKiB;
  if (!bucket_.is_dense || schedule_.strategy != Strategy::block || !has_few_blocks ||
      tile_bytes >= 96 * kKiB)
    return;
  for (const std::size_t input : inputs) {
    if (program_.is_tiled(input))
      code_.line("rounds.prefetch_next(tile, {}, rows);", pointer_name(program_, input));
  }
}

void TransferWriter::load_tile(const std::set<std::size_t>& inputs) {
  const bool is_staged = schedule_.access == Access::staged;
  // A staged tile of several rows is loaded whole.
  const bool can_stop_early = !is_staged || schedule_.rows_per_block == 1;
  const std::vector<std::set<NodeId>> limits = read_limits(program_);
  for (const std::size_t input : inputs) {
    if (!program_.is_tiled(input)) {
      code_.line("ColumnInput {}(tile, {}, {});", view_name(program_, input),
                 pointer_name(program_, input), column_stride(bucket_, input));
      continue;
    }
    const std::string end = can_stop_early ? end_of(limits[input]) : "";
    declare(input, end);
    if (is_staged)
      code_.line("{}.start_load({}{});", view_name(program_, input), place_of(input), end);
  }
  if (is_staged && !declared_.empty()) code_.line("finish_loads();");
}

void TransferWriter::issue_loads() {
  if (schedule_.access == Access::direct && declared_.size() * schedule_.trips > 1)
    code_.line("issue_loads(tile);");
}

void TransferWriter::forget_inputs() {
  if (schedule_.access != Access::direct) return;
  for (const std::size_t operand : declared_) {
    if (operand < program_.inputs.size()) code_.line("{}.forget();", view_name(program_, operand));
  }
}

void TransferWriter::declare_outputs() {
  for (std::size_t operand = program_.inputs.size(); operand < program_.operand_count();
       ++operand) {
    if (!program_.is_tiled(operand)) continue;
    const std::size_t owner = stage_owners(signature_)[operand];
    if (schedule_.access == Access::staged && declared_.contains(owner)) {
      code_.line("const auto& {} = {};  // Each result takes the place of its input.",
                 view_name(program_, operand), view_name(program_, owner));
    } else {
      declare(operand);
    }
  }
}

void TransferWriter::store_for_row(std::size_t operand, const std::string& value) {
  code_.line("tile.store_for_row({}, {});", row_of(operand), value);
}

void TransferWriter::next_turn() {
  for (const std::size_t operand : declared_)
    code_.line("{}.next_turn();", view_name(program_, operand));
}

void TransferWriter::store_outputs() {
  if (schedule_.access != Access::staged) return;
  bool is_first = true;
  for (std::size_t operand = program_.inputs.size(); operand < program_.operand_count();
       ++operand) {
    if (!program_.is_tiled(operand)) continue;
    if (std::exchange(is_first, false)) code_.line("sync_block();");
    code_.line("{}.store_to({});", view_name(program_, operand), place_of(operand));
  }
}

// The thread's row; for a dense tile that is staged, the block's first.
std::string TransferWriter::row_of(std::size_t operand) const {
  const std::string pointer = pointer_name(program_, operand);
  if (!bucket_.is_dense) return fmt::format("{} + offsets.of[{}]", pointer, operand);
  if (!program_.is_tiled(operand)) return pointer + " + tile.row()";
  return fmt::format("{} + tile.{} * width", pointer,
                     schedule_.access == Access::staged ? "first_row" : "row()");
}

// The row, and the stride along it where that need not be 1.
std::string TransferWriter::place_of(std::size_t operand) const {
  if (schedule_.access != Access::scalar && !schedule_.lies_across_rows()) return row_of(operand);
  return row_of(operand) + ", " + column_stride(bucket_, operand);
}

// A further argument that gives the first column that need not be read, or nothing.
std::string TransferWriter::end_of(const std::set<NodeId>& limits) {
  std::string end;
  for (const NodeId id : limits) {
    std::string limit = values_.value(program_[id].slots[1]).text;
    if (program_[id].kind == Kind::less_equal) limit = fmt::format("minimum({}, width) + 1", limit);
    end = end.empty() ? limit : fmt::format("minimum({}, {})", end, limit);
  }
  return end.empty() ? "" : ", " + end;
}

void TransferWriter::declare(std::size_t operand, const std::string& end) {
  declared_.insert(operand);
  const std::string view = fmt::format("<Schedule, {}> {}", name_of(signature_.dtypes[operand]),
                                       view_name(program_, operand));
  const std::string stage = view_name(program_, stage_owners(signature_)[operand]);
  const std::string_view role = operand < program_.inputs.size() ? "Input" : "Output";
  if (schedule_.access == Access::scalar) {
    code_.line("Scalar{} {}(tile, {}{});", role, view_name(program_, operand), place_of(operand),
               end);
  } else if (schedule_.access == Access::direct) {
    code_.line("Direct{}{}(tile, {}{});", role, view, place_of(operand), end);
  } else if (schedule_.lies_across_rows()) {
    code_.line("StagedColumns{}(shared.{}, tile);", view, stage);
  } else {
    code_.line("StagedRows{}(shared.{}, tile, {});", view, stage, row_of(operand));
  }
}

}  // namespace rowjit
