// The statements of sums across rows.
#include "codegen/statements.hpp"
#include "schedule/operands.hpp"

namespace rowjit {

void StatementWriter::operator()(const RowSums& sums) {
  for (const NodeId id : program_.row_sums) {
    const Node& sum = program_[id];
    const bool has_columns = varies_along_row(sum.level);
    const int run = columns_per_sum(sum, module_.schedule);
    std::string extent = fmt::format("1, {}", RowSums::kSinglePitch);
    if (has_columns)
      extent = fmt::format("width{0}, sum_pitch{0}", run > 1 ? " / Schedule::kPack" : "");
    const std::string parts = fmt::format("sums.take<{}>({})", type(id), extent);
    const bool is_total = sums.action >= RowSums::Action::total;
    if (is_total && sum.is_broadcast_sum() != (sums.action == RowSums::Action::store_broadcast)) {
      code_.line("{};  // Another kernel's.", parts);
      continue;
    }
    switch (sums.action) {
      case RowSums::Action::begin:
        code_.line("{}<Schedule, {}> {};",
                   run > 1 ? "PackSums" : (has_columns ? "ColumnSums" : "SingleSum"), type(id),
                   name(id));
        break;
      case RowSums::Action::leave:
        code_.line("{}.leave(rounds, {});", name(id), parts);
        break;
      case RowSums::Action::total:
        code_.line("const {} {} = tile.{}({});", type(id), name(id),
                   has_columns ? "total_of_columns" : "single_total", parts);
        break;
      case RowSums::Action::store_broadcast:
        code_.line("const BroadcastTotal {}({}, sums.parts, sets, {});", name(id), parts,
                   has_columns ? run : 0);
        for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
          if (program_.outputs[i].node != id) continue;
          const std::size_t operand = program_.inputs.size() + i;
          code_.line("{}.store_in({}, layout.axes, layout.operands[{}]);", name(id),
                     pointer_name(program_, operand), operand);
        }
    }
  }
}

void StatementWriter::operator()(const EarlySums& sums) {
  for (std::size_t i = 0; i < program_.early_sums.size(); ++i) {
    const NodeId id = program_.early_sums[i];
    switch (sums.action) {
      case EarlySums::Action::begin:
        code_.line("{} {} = 0;", type(id), name(id));
        break;
      case EarlySums::Action::leave:
        code_.line("early.leave({}, {});", i, name(id));
        break;
      case EarlySums::Action::total:
        code_.line("early.merge<{}>({});", type(id), i);
        break;
      case EarlySums::Action::recall:
        code_.line("const auto {} = early.total<{}>({});", name(id), type(id), i);
    }
  }
}

}  // namespace rowjit
