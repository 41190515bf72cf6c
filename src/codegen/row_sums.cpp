#include "codegen/row_sums.hpp"

#include "codegen/names.hpp"
#include "codegen/transfers.hpp"

namespace rowjit {
namespace {

std::string take_parts(const Node& sum) {
  return fmt::format("sums.take<{}>({})", cuda_type(sum.type),
                     varies_along_row(sum.level) ? "width" : "1");
}

}  // namespace

void declare_row_sums(const Program& program, Code& code) {
  for (const NodeId id : program.row_sums) {
    code.line("{}<Schedule, {}> {};",
              varies_along_row(program[id].level) ? "ColumnSums" : "SingleSum",
              cuda_type(program[id].type), result_name(program, id));
  }
}

void add_to_row_sums(const Program& program, ValueWriter& values, Code& code) {
  for (const NodeId id : program.row_sums) {
    const bool per_column = varies_along_row(program[id].level);
    const Expression term = values.value(program[id].slots[0]);
    (per_column ? values.pass() : code)
        .line("{}.add(tile, {}, {});", result_name(program, id), per_column ? "i" : "0", term.text);
  }
}

void leave_row_sums(const Program& program, Code& code) {
  code.paragraph();
  for (const NodeId id : program.row_sums) {
    code.line("{}.leave(rounds, {});", result_name(program, id), take_parts(program[id]));
  }
}

Code write_totals(const Signature& signature, const Bucket& bucket, const Schedule& schedule) {
  const Program& program = *signature.program;
  Code code;
  code.line("const TotalTile tile(width, sums);");
  wait_for_inputs(schedule, code);
  code.paragraph();
  for (const NodeId id : program.row_sums) {
    code.line("const {} {} = tile.total({});", cuda_type(program[id].type),
              result_name(program, id), take_parts(program[id]));
  }
  ValueWriter values(signature, {}, code);
  std::size_t operand = program.inputs.size();
  for (const Output& output : program.outputs) {
    const std::string pointer = pointer_name(program, operand);
    if (output.extent == Extent::call) {
      code.line("tile.store_for_call({}, {});", pointer, values.value(output.node).text);
    } else if (output.extent == Extent::column) {
      const Expression value = values.value(output.node);
      values.pass().line("tile.store_for_column({}, {}, {});", pointer,
                         column_stride(bucket, operand), value.text);
    }
    ++operand;
  }
  if (!values.pass().empty()) values.close_pass();
  return code;
}

}  // namespace rowjit
