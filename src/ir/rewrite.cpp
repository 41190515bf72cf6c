#include "ir/rewrite.hpp"

#include <algorithm>

#include "ir/graph.hpp"

namespace rowjit {

Program with_inputs_for_params(const Program& program, const std::map<std::string, Input>& inputs) {
  Graph graph;
  std::vector<NodeId> of_input;
  for (Input input : program.inputs) {
    if (const auto count = input.picks.param()) {
      const auto stays = [&](const Param& param) { return !inputs.contains(param.name); };
      input.picks =
          Picks::of_param(std::ranges::count_if(std::span(program.params).first(*count), stays));
    }
    of_input.push_back(graph.input(input));
  }
  std::vector<NodeId> of_param;
  for (const Param& param : program.params)
    of_param.push_back(inputs.contains(param.name) ? graph.input(inputs.at(param.name))
                                                   : graph.param(param));
  std::vector<NodeId> copies;
  for (const Node& node : program.nodes) {
    std::vector<NodeId> operands;
    for (const NodeId operand : node.operands()) operands.push_back(copies[operand]);
    if (node.kind == Kind::input || node.kind == Kind::param) {
      copies.push_back((node.kind == Kind::input ? of_input : of_param)[node.index()]);
    } else {
      copies.push_back(graph.copy(node, operands));
    }
  }
  for (const Output& output : program.outputs)
    graph.output(output.name, copies[output.node], output.dtype);
  Program rewritten = graph.finish(program.name);
  rewritten.is_builtin = program.is_builtin;
  return rewritten;
}

Program with_shape_input(Program backward, std::string_view shape_input) {
  if (std::ranges::none_of(backward.inputs, &Input::gives_shape))
    backward.inputs.push_back({std::string(shape_input), std::nullopt});
  return canonical(std::move(backward));
}

Program standing_alone(Program backward, std::string_view shape_input) {
  for (Output& output : backward.outputs) output.dtype.reset();
  return with_shape_input(std::move(backward), shape_input);
}

Program with_numbered_names(Program program) {
  const auto number = [](auto& items, const std::string& prefix) {
    for (std::size_t i = 0; i < items.size(); ++i) items[i].name = prefix + std::to_string(i);
  };
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    if (program.is_table(i)) program.inputs[i].index = "i" + std::to_string(program.index_of(i));
  }
  number(program.inputs, "i");
  number(program.params, "p");
  number(program.outputs, "o");
  return canonical(std::move(program));
}

}  // namespace rowjit
