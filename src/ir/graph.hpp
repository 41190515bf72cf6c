// A program under construction. Nodes are type-checked, and duplicates merged, as they are added.
#pragma once

#include <span>
#include <string_view>

#include "ir/program.hpp"

namespace rowjit {

inline constexpr std::size_t kMaxNodes = 4096;

class Graph {
 public:
  NodeId input(const Input& input);
  NodeId param(const Param& param);
  NodeId constant(Type type, Number value);

  // col, width, row or height.
  NodeId position(Kind kind);

  // Adds an elementwise node or a reduction, converting operands as the kind's typing asks.
  NodeId apply(Kind kind, std::span<const NodeId> operands);

  void output(std::string_view name, NodeId value, std::optional<DType> dtype);

  const Node& operator[](NodeId id) const { return program_[id]; }

  // Refuses a name that is malformed, reserved, or that of an operand or a param.
  void check_new_name(std::string_view name) const;

  [[nodiscard]] Program finish(std::string_view name) const;

 private:
  NodeId insert(const Node& node);
  NodeId convert(NodeId value, Type type);
  void check_room_for_operand(std::string_view name) const;

  Program program_;
};

}  // namespace rowjit
