#include "ir/print.hpp"

#include <fmt/core.h>

#include <set>

#include "ir/expression.hpp"

namespace rowjit {
namespace {

std::string annotation(std::optional<DType> dtype) {
  return dtype ? fmt::format(": {}", name_of(*dtype)) : "";
}

std::string declaration(const Program& program, const Input& input) {
  std::string text =
      fmt::format("input {}{}{}", input.name, input.index.empty() ? "" : "[" + input.index + "]",
                  annotation(input.dtype));
  if (input.extent != Extent::element) text += fmt::format(" per {}", name_of(input.extent));
  if (input.extent == Extent::group) text += fmt::format("={}", input.group);
  if (input.extent == Extent::pick) text += "=" + program.text_of(input.picks);
  return text + "\n";
}

std::string declaration(const Param& param) {
  return param.type == Type::real
             ? fmt::format("param {} = {}\n", param.name, param.default_value.real())
             : fmt::format("param {}: i64 = {}\n", param.name, param.default_value.integer());
}

Expression expression_of(const Program& program, const Node& node,
                         const std::vector<Expression>& earlier) {
  switch (node.kind) {
    case Kind::input:
      return {program.inputs[node.index()].name};
    case Kind::param:
      return {program.params[node.index()].name};
    case Kind::constant:
      return literal(node.type == Type::real ? real_digits(node.payload.real())
                                             : std::to_string(node.payload.integer()));
    case Kind::convert:  // The typing rules imply it.
      return earlier[node.slots[0]];
    default:
      break;
  }
  const KindFacts& facts = facts_of(node.kind);
  if (facts.form == Form::leaf) return {std::string(facts.name)};
  std::vector<Expression> operands;
  for (const NodeId operand : node.operands()) operands.push_back(earlier[operand]);
  if (node.kind == Kind::philox) operands.push_back({std::to_string(node.payload.integer())});
  if (node.reduces_groups()) operands.push_back({fmt::format("group={}", node.group)});
  if (node.kind == Kind::cast) operands.push_back({std::string(name_of(node.dtype()))});
  return spell(node.kind, facts.name, operands);
}

}  // namespace

std::string print(const Program& program, std::vector<std::string>* spellings) {
  std::string text;
  std::set<std::string> taken;
  // Params follow the inputs, unless an input names one.
  std::size_t params = 0;
  const auto write_params = [&](std::size_t end) {
    for (; params < end; ++params) text += declaration(program.params[params]);
  };
  for (const Input& input : program.inputs) {
    if (input.picks.param()) write_params(*input.picks.param() + 1);
    text += declaration(program, input);
    taken.insert(input.name);
  }
  write_params(program.params.size());
  for (const Param& param : program.params) taken.insert(param.name);
  for (const Output& output : program.outputs) taken.insert(output.name);

  const std::vector<int> uses = use_counts(program);
  std::vector<Expression> expressions;
  int temporaries = 0;
  for (NodeId id = 0; id < program.size(); ++id) {
    Expression expression = expression_of(program, program[id], expressions);
    const std::string definition = spellings != nullptr ? expression.text : "";
    if (expression.depth > (uses[id] > 1 ? 0 : kDeepestExpression)) {
      std::string name;
      do {
        name = fmt::format("t{}", ++temporaries);
      } while (taken.contains(name));
      text += fmt::format("{} = {}\n", name, expression.text);
      expression = {name};
    }
    const Node& node = program[id];
    const bool is_fold = node.mixes_columns() || node.is_row_sum();
    if (spellings != nullptr) spellings->push_back(is_fold ? definition : expression.text);
    expressions.push_back(expression);
  }
  for (const Output& output : program.outputs) {
    text += fmt::format("output {}{} = {}\n", output.name, annotation(output.dtype),
                        expressions[output.node].text);
  }
  return text;
}

}  // namespace rowjit
