// The functions through which a search reads its row; see templates/readers.cuh.
#include "codegen/statements.hpp"

namespace rowjit {

void StatementWriter::operator()(const Reader& reader) {
  values_->compute_row_values(reader.values);
  const std::string schedule = reader.is_single ? "OneElement" : "PieceOf<Schedule>";
  code_.open(fmt::format("const auto {} = [&](const Tile<{}>& tile, auto visit) {{", reader.name,
                         schedule));
  code_.line("using Schedule [[maybe_unused]] = {};", schedule);
  reader_ = &reader;
  around_reader_.emplace(*values_);
  values_->start_reader(reader.is_single);
}

void StatementWriter::operator()(const EndReader& /*end*/) {
  std::string values = values_->value(reader_->values.front()).text;
  if (reader_->drops_nan && reader_->values.size() == 1) values = "without_nan(" + values + ")";
  if (reader_->values.size() > 1) values += ", " + values_->value(reader_->values.back()).text;
  values_->pass().line("visit(i, {});", values);
  values_->close_pass();
  code_.close("};");
  values_.emplace(*around_reader_);
}

}  // namespace rowjit
