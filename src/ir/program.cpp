#include "ir/program.hpp"

namespace rowjit {

std::vector<int> use_counts(const Program& program) {
  std::vector<int> counts(program.nodes.size());
  for (const Node& node : program.nodes) {
    for (const NodeId operand : node.operands()) ++counts[operand];
  }
  for (const Output& output : program.outputs) ++counts[output.node];
  return counts;
}

}  // namespace rowjit
