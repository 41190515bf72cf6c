// The statements of reductions over groups of columns.
#include "codegen/statements.hpp"

namespace rowjit {

void StatementWriter::operator()(const GroupTotals& totals) {
  const std::string area = group_area(totals.node, totals.area);
  if (totals.action == GroupTotals::Action::merge)
    return code_.line("{}.merge<{}, {}>(rows, width);", area, totals.lanes, launch_.threads);
  code_.line("const auto {} = {}.recall(tile);", name(totals.node), area);
}

void StatementWriter::write_group_term(const Term& term, const std::string& value) {
  const NodeId id = term.node;
  if (term.use == Term::Use::leave_runs) {
    code_.line("auto {} = {};", name(id), group_area(id, term.operand));
  } else {
    code_.line("GroupResults<Schedule, {}, {}, {}> {};", program_[id].group, functor(id), type(id),
               name(id));
  }
  values_->pass().line("{}.add(tile, i, {});", name(id), value);
}

std::string StatementWriter::group_area(NodeId id, std::size_t area) const {
  return fmt::format("GroupArea<Schedule, {}, {}, {}>(group_space, {}, rows)", program_[id].group,
                     functor(id), type(id), area);
}

}  // namespace rowjit
