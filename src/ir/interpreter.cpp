#include "ir/interpreter.hpp"

#include <cmath>
#include <limits>

#include "support/dtype.hpp"

namespace rowjit {
namespace {

Number identity_of(const Node& reduction) {
  const double identity = facts_of(reduction.kind).identity;
  if (reduction.type == Type::real) return Number::of_real(identity);
  using Limits = std::numeric_limits<std::int64_t>;
  if (std::isinf(identity)) return Number::of_integer(identity < 0 ? Limits::min() : Limits::max());
  return Number::of_integer(static_cast<std::int64_t>(identity));
}

// The last operand has the type that a node computes in, whatever its result's type.
Evaluate evaluator_of(const Program& program, const Node& node) {
  const KindFacts& facts = facts_of(node.kind);
  return program[node.operands().back()].type == Type::real ? facts.on_reals : facts.on_integers;
}

std::byte* address_of(const Problem& problem, std::size_t operand, std::int64_t row,
                      std::int64_t column) {
  const auto index = static_cast<std::size_t>(row * problem.row_length(operand) + column);
  return problem.data[operand] + index * size_of(problem.signature.dtypes[operand]);
}

}  // namespace

Interpreter::Interpreter(const Problem& problem) : problem_(problem) {
  for (const Node& node : problem.program().nodes) {
    values_.emplace_back(varies_along_row(node.level) ? problem.width : 1);
  }
}

void Interpreter::evaluate(std::int64_t row) {
  const Program& program = problem_.program();
  for (NodeId id = 0; id < program.size(); ++id) {
    std::int64_t column = 0;
    for (Number& value : values_[id]) value = element(program[id], row, column++);
  }
}

Number Interpreter::at(NodeId id, std::int64_t column) const {
  const std::vector<Number>& values = values_[id];
  return values[values.size() == 1 ? 0 : column];
}

Number Interpreter::element(const Node& node, std::int64_t row, std::int64_t column) const {
  switch (node.kind) {
    case Kind::input:
      return Number::of_real(load_real(problem_.signature.dtypes[node.index()],
                                       address_of(problem_, node.index(), row, column)));
    case Kind::param:
      return Number::of_real(problem_.params[node.index()]);
    case Kind::constant:
      return node.payload;
    case Kind::col:
      return Number::of_integer(column);
    case Kind::width:
      return Number::of_integer(problem_.width);
    case Kind::convert: {
      const Number value = at(node.slots[0], column);
      return node.type == Type::real ? Number::of_real(static_cast<double>(value.integer()))
                                     : value;
    }
    default:
      break;
  }
  if (node.is_reduction()) return reduce(node, 0, problem_.width);
  std::array<Number, 3> operands;
  std::size_t count = 0;
  for (const NodeId operand : node.operands()) operands[count++] = at(operand, column);
  return evaluator_of(problem_.program(), node)(operands[0], operands[1], operands[2]);
}

// Pairwise, so that a sum's rounding error grows only with the logarithm of the width.
Number Interpreter::reduce(const Node& node, std::int64_t first, std::int64_t count) const {
  if (count == 0) return identity_of(node);
  if (count == 1) return at(node.slots[0], first);
  const std::int64_t half = count / 2;
  return evaluator_of(problem_.program(), node)(reduce(node, first, half),
                                                reduce(node, first + half, count - half), {});
}

void interpret(const Problem& problem) {
  if (problem.has_nothing_to_write()) return;
  const Program& program = problem.program();
  Interpreter interpreter(problem);
  for (std::int64_t row = 0; row < problem.rows; ++row) {
    interpreter.evaluate(row);
    for (std::size_t output = 0; output < program.outputs.size(); ++output) {
      const std::size_t operand = program.inputs.size() + output;
      std::int64_t column = 0;
      for (const Number value : interpreter.output(output)) {
        store_real(problem.signature.dtypes[operand], address_of(problem, operand, row, column++),
                   value.real());
      }
    }
  }
}

}  // namespace rowjit
