// The check rules with which an entry of the op table declares its operands and settings.
#pragma once

#include <limits>
#include <string>

#include "ops/definition.hpp"
#include "support/dtype.hpp"

namespace rowjit::rules {

inline Operand floats(const std::string& name) {
  return {name, {kFloatDTypes.begin(), kFloatDTypes.end()}, true};
}

inline Operand numbers(const std::string& name) {
  Operand operand = floats(name);
  operand.dtypes.insert(operand.dtypes.end(), {DType::i32, DType::i64});
  return operand;
}

inline Operand integers(const std::string& name) { return {name, {DType::i32, DType::i64}}; }
inline Operand booleans(const std::string& name) { return {name, {DType::boolean}}; }

inline Operand per_row(Operand operand) {
  operand.extent = Extent::row;
  return operand;
}

inline Operand optional(Operand operand) {
  operand.is_optional = true;
  return operand;
}

inline Operand of_rank(const CountRange& ranks, Operand operand) {
  operand.ranks = ranks;
  return operand;
}

inline Operand of_elements(const CountRange& elements, Operand operand) {
  operand.elements = elements;
  return operand;
}

inline Setting flag(std::string_view name) { return {std::string(name), Setting::Kind::flag, 0.0}; }

inline Setting finite(const std::string& name, std::optional<Scalar> default_value = {}) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  return {name, Setting::Kind::real, default_value, std::pair(-kLargest, kLargest)};
}

}  // namespace rowjit::rules
