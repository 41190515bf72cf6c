// A program under construction. Nodes are type-checked, and duplicates merged, as they are added.
#pragma once

#include <span>
#include <string_view>

#include "ir/program.hpp"

namespace rowjit {

inline constexpr std::size_t kMaxNodes = 4096;

class Graph {
 public:
  NodeId input(std::string_view name);
  NodeId param(std::string_view name, double default_value);
  NodeId constant(Type type, Number value);
  NodeId col();
  NodeId width();

  // Adds an elementwise node or a reduction, converting operands as the kind's typing asks.
  NodeId apply(Kind kind, std::span<const NodeId> operands);

  void output(std::string_view name, NodeId value);

  // Drops unused nodes and numbers the rest in an order that does not depend on how they were
  // added.
  [[nodiscard]] Program finish(std::string_view name) const;

 private:
  NodeId insert(const Node& node);
  NodeId convert(NodeId value, Type type);
  void check_new_name(std::string_view name) const;
  void check_room_for_operand(std::string_view name) const;

  Program program_;
};

}  // namespace rowjit
