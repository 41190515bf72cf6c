// A finished row program: a flat list of nodes in which operands come before their users.
#pragma once

#include <string>
#include <vector>

#include "ir/node.hpp"
#include "support/hash.hpp"

namespace rowjit {

struct Input {
  std::string name;
};

struct Param {
  std::string name;
  double default_value = 0;
};

struct Output {
  std::string name;
  NodeId node = 0;
  bool per_row = false;
};

struct Program {
  std::string name;  // A label for messages and kernel names. Nothing is decided by it.
  std::vector<Input> inputs;
  std::vector<Param> params;
  std::vector<Output> outputs;
  std::vector<Node> nodes;
  Digest digest;  // Of the printed form, so equal programs share their kernels.

  const Node& operator[](NodeId id) const { return nodes[static_cast<std::size_t>(id)]; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }

  // Operands are numbered with the inputs first, then the outputs.
  [[nodiscard]] std::size_t operand_count() const { return inputs.size() + outputs.size(); }
  [[nodiscard]] const std::string& operand_name(std::size_t operand) const {
    return operand < inputs.size() ? inputs[operand].name : outputs[operand - inputs.size()].name;
  }
  [[nodiscard]] bool is_per_row(std::size_t operand) const {
    return operand >= inputs.size() && outputs[operand - inputs.size()].per_row;
  }
};

// For each node, how many nodes and outputs use it.
std::vector<int> use_counts(const Program& program);

}  // namespace rowjit
