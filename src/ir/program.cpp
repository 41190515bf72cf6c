#include "ir/program.hpp"

#include <algorithm>

#include "ir/print.hpp"

namespace rowjit {
namespace {

NodeId copy_reachable(const Program& from, NodeId id, std::vector<NodeId>& new_ids,
                      std::vector<Node>& nodes) {
  if (new_ids[id] < 0) {
    Node node = from[id];
    for (std::size_t i = 0; i < node.operands().size(); ++i) {
      node.slots[i] = copy_reachable(from, node.slots[i], new_ids, nodes);
    }
    new_ids[id] = static_cast<NodeId>(nodes.size());
    nodes.push_back(node);
  }
  return new_ids[id];
}

}  // namespace

std::string_view name_of(Extent extent) {
  constexpr std::array<std::string_view, 4> kNames{"element", "row", "column", "call"};
  return kNames.at(static_cast<std::size_t>(extent));
}

Program canonical(Program program) {
  std::vector<Node> nodes;
  std::vector<NodeId> new_ids(program.nodes.size(), -1);
  for (Output& output : program.outputs) {
    output.node = copy_reachable(program, output.node, new_ids, nodes);
  }
  program.nodes = std::move(nodes);
  program.uses_row_index = std::ranges::any_of(program.nodes, [](const Node& node) {
    return node.kind == Kind::row || node.kind == Kind::height;
  });
  program.extents.clear();
  for (const Input& input : program.inputs)
    program.extents.push_back(input.per_row ? Extent::row : Extent::element);
  for (const Output& output : program.outputs) program.extents.push_back(output.extent);
  program.leader = std::ranges::find(program.extents, Extent::element) - program.extents.begin();
  program.row_sums.clear();
  for (NodeId id = 0; id < program.size(); ++id) {
    if (program[id].is_row_sum()) program.row_sums.push_back(id);
  }
  program.digest = digest_of(print(program));
  program.named_digest = digest_of(to_hex(program.digest) + program.name);
  return program;
}

std::vector<int> use_counts(const Program& program) {
  std::vector<int> counts(program.nodes.size());
  for (const Node& node : program.nodes) {
    for (const NodeId operand : node.operands()) ++counts[operand];
  }
  for (const Output& output : program.outputs) ++counts[output.node];
  return counts;
}

}  // namespace rowjit
