// The identifiers of generated source. They come from positions and node kinds, never from a
// user's names.
#pragma once

#include <fmt/core.h>

#include <string>

#include "ir/program.hpp"

namespace rowjit {

inline std::string_view cuda_type(Type type) {
  if (type == Type::real) return "Real";
  return type == Type::integer ? "i64" : "bool";
}

// The kernel's pointer to an operand.
inline std::string pointer_name(const Program& program, std::size_t operand) {
  const std::size_t inputs = program.inputs.size();
  return operand < inputs ? fmt::format("input{}", operand)
                          : fmt::format("output{}", operand - inputs);
}

// A thread's view of its elements of an operand.
inline std::string view_name(const Program& program, std::size_t operand) {
  const std::size_t inputs = program.inputs.size();
  return operand < inputs ? fmt::format("in{}", operand) : fmt::format("out{}", operand - inputs);
}

inline std::string param_name(std::size_t param) { return fmt::format("param{}", param); }

inline std::string value_name(NodeId id) { return fmt::format("v{}", id); }

// A thread's or a row's total for a reduction or a scan.
inline std::string result_name(const Program& program, NodeId id) {
  return fmt::format("{}{}", facts_of(program[id].kind).name, id);
}

// What has every column of a value that a phase holds.
inline std::string row_name(NodeId id) { return value_name(id) + "_row"; }

inline std::string count_code(Picks picks) {
  return picks.param() ? fmt::format("int({})", param_name(*picks.param()))
                       : std::to_string(picks.count());
}

// The same, for the rounds in which a tile's lanes take them.
inline std::string rounds_code(const Program& program, Picks picks) {
  return fmt::format("picks_of<{}>(tile, {})",
                     std::bit_ceil(static_cast<unsigned>(program.most_of(picks))),
                     count_code(picks));
}

// For a scan: the result for all the columns before a thread's own.
inline std::string before_name(const Program& program, NodeId id) {
  return result_name(program, id) + "_before";
}

// For a scan that runs backward: a thread's results for its own columns.
inline std::string own_results_name(const Program& program, NodeId id) {
  return result_name(program, id) + "_own";
}

// The shared memory in which a phase's results meet.
inline std::string exchange_name(std::size_t phase) { return fmt::format("exchange{}", phase + 1); }

// The struct that holds a phase's results.
inline std::string partial_type(std::size_t phase) { return fmt::format("Phase{}", phase + 1); }

}  // namespace rowjit
