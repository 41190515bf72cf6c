#include "ir/patterns.hpp"

#include <algorithm>
#include <vector>

namespace rowjit {
namespace {

// Below this exp() is 0, also in f64.
constexpr double kVanishingExponent = -1000;

// For exp(v - max(v)).
std::optional<NodeId> max_of_exp(std::span<const Node> nodes, NodeId id) {
  if (nodes[id].kind != Kind::exp || !varies_along_row(nodes[id].level)) return std::nullopt;
  const Node& difference = nodes[nodes[id].slots[0]];
  if (difference.kind != Kind::subtract) return std::nullopt;
  const Node& max = nodes[difference.slots[1]];
  if (max.kind != Kind::max || max.slots[0] != difference.slots[0]) return std::nullopt;
  return difference.slots[1];
}

bool is_exponent_of(std::span<const Node> nodes, NodeId id, NodeId exp) {
  const Node& node = nodes[id];
  const Node& floor = nodes[node.slots[1]];
  const bool has_floor = node.kind == Kind::maximum && floor.kind == Kind::constant &&
                         floor.payload.real() <= kVanishingExponent;
  return (has_floor ? node.slots[0] : id) == nodes[exp].slots[0];
}

// A scan has a value only for a thread that has gone through all its elements before.
bool takes_scan(std::span<const Node> nodes, NodeId last) {
  return takes_elements_of(nodes, last, [](const Node& node) { return node.is_scan(); });
}

}  // namespace

std::optional<RescaledSum> as_rescaled_sum(std::span<const Node> nodes, NodeId id) {
  if (nodes[id].kind != Kind::sum) return std::nullopt;
  const NodeId term = nodes[id].slots[0];
  if (const auto max = max_of_exp(nodes, term)) return RescaledSum{id, term, *max, id};
  if (nodes[term].kind != Kind::multiply) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    const NodeId exp = nodes[term].slots[side];
    const NodeId weight = nodes[term].slots[1 - side];
    const auto max = max_of_exp(nodes, exp);
    if (!max || !is_exponent_of(nodes, weight, exp)) continue;
    const auto plain = std::ranges::find_if(
        nodes, [&](const Node& node) { return node.kind == Kind::sum && node.slots[0] == exp; });
    if (plain != nodes.end())
      return RescaledSum{id, exp, *max, static_cast<NodeId>(plain - nodes.begin()), weight};
  }
  return std::nullopt;
}

std::optional<RescaledSum> as_log_sum(std::span<const Node> nodes, NodeId id) {
  if (nodes[id].kind != Kind::log) return std::nullopt;
  const auto match = as_rescaled_sum(nodes, nodes[id].slots[0]);
  return match && !match->weight ? match : std::nullopt;
}

// d - log(sum), or v - (max + log(sum)).
std::optional<RescaledSum> as_log_softmax(std::span<const Node> nodes, NodeId id) {
  if (nodes[id].kind != Kind::subtract) return std::nullopt;
  const auto [first, second, unused] = nodes[id].slots;
  if (const auto match = as_log_sum(nodes, second); match && nodes[match->exp].slots[0] == first)
    return match;
  if (nodes[second].kind != Kind::add) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    const auto match = as_log_sum(nodes, nodes[second].slots[side]);
    if (match && match->max == nodes[second].slots[1 - side] && nodes[match->max].slots[0] == first)
      return match;
  }
  return std::nullopt;
}

// exp(d) / sum, exp(d) * (1 / sum), or the exp() of a log-softmax.
std::optional<RescaledSum> as_softmax(std::span<const Node> nodes, NodeId id) {
  const Node& node = nodes[id];
  const auto over = [&](NodeId exp, NodeId sum) {
    const auto match = as_rescaled_sum(nodes, sum);
    return match && !match->weight && match->exp == exp ? match : std::nullopt;
  };
  if (node.kind == Kind::divide) return over(node.slots[0], node.slots[1]);
  if (node.kind == Kind::exp) return as_log_softmax(nodes, node.slots[0]);
  for (const std::size_t side : {0, 1}) {
    const Node& other = nodes[node.slots[side]];
    const Node& one = nodes[other.slots[0]];
    if (node.kind == Kind::multiply && other.kind == Kind::divide && one.kind == Kind::constant &&
        one.payload.real() == 1)
      return over(node.slots[1 - side], other.slots[1]);
    if (node.kind == Kind::where && !varies_along_row(nodes[node.slots[0]].level) &&
        is_zero(nodes[node.slots[1 + side]]))
      return as_softmax(nodes, node.slots[2 - side]);
  }
  return std::nullopt;
}

std::optional<RescaledSum> as_mean_exponent(std::span<const Node> nodes, NodeId id) {
  if (nodes[id].kind != Kind::divide) return std::nullopt;
  const auto match = as_rescaled_sum(nodes, nodes[id].slots[0]);
  return match && match->weight && match->plain_sum == nodes[id].slots[1] ? match : std::nullopt;
}

std::optional<NodeId> compared_column(std::span<const Node> nodes, NodeId id) {
  const Node& node = nodes[id];
  if (facts_of(node.kind).typing != Typing::comparison || nodes[node.slots[0]].kind != Kind::col ||
      varies_along_row(nodes[node.slots[1]].level)) {
    return std::nullopt;
  }
  return node.slots[1];
}

std::optional<NodeId> picked_column(std::span<const Node> nodes, NodeId id) {
  if (nodes[id].kind != Kind::sum) return std::nullopt;
  const Node& term = nodes[nodes[id].slots[0]];
  if (term.kind != Kind::where || nodes[term.slots[0]].kind != Kind::equal ||
      !is_zero(nodes[term.slots[2]]) || takes_scan(nodes, term.slots[1])) {
    return std::nullopt;
  }
  return compared_column(nodes, term.slots[0]);
}

bool takes_elements_of(std::span<const Node> nodes, NodeId id,
                       const std::function<bool(const Node&)>& is_source) {
  std::vector<bool> takes;
  for (const Node& node : nodes.first(id + 1)) {
    const auto operand_does = [&](NodeId operand) -> bool { return takes[operand]; };
    takes.push_back(varies_along_row(node.level) &&
                    (is_source(node) || std::ranges::any_of(node.operands(), operand_does)));
  }
  return takes.back();
}

bool is_zero(const Node& node) { return node.kind == Kind::constant && node.payload == Number(); }

}  // namespace rowjit
