// The statements of sums across rows.
#include "codegen/statements.hpp"

namespace rowjit {

void StatementWriter::operator()(const RowSums& sums) {
  for (const NodeId id : program_.row_sums) {
    const bool has_columns = varies_along_row(program_[id].level);
    const std::string parts =
        fmt::format("sums.take<{}>({})", type(id),
                    has_columns ? "width, sum_pitch" : fmt::format("1, {}", RowSums::kSinglePitch));
    switch (sums.action) {
      case RowSums::Action::begin:
        code_.line("{}<Schedule, {}> {};", has_columns ? "ColumnSums" : "SingleSum", type(id),
                   name(id));
        break;
      case RowSums::Action::leave:
        code_.line("{}.leave(rounds, {});", name(id), parts);
        break;
      case RowSums::Action::total:
        code_.line("const {} {} = tile.{}({});", type(id), name(id),
                   has_columns ? "total_of_columns" : "single_total", parts);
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
