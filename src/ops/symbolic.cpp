#include "ops/symbolic.hpp"

#include <algorithm>

#include "ops/shape_rules.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {

Dimension parse_dimension(std::string_view text) {
  const auto size = [&](std::string_view digits) {
    const std::optional<std::int64_t> value = parse_number<std::int64_t>(trim(digits));
    if (!value || *value < 0) {
      fail_input(
          "{} is not a size; write a whole number, a name such as B, or a range such as V=1..65536",
          quote(text));
    }
    return *value;
  };
  const std::size_t sign = text.find('=');
  const std::string name(trim(text.substr(0, sign)));
  if (!is_identifier(name)) return Dimension::of(size(text));
  if (sign == std::string_view::npos) return {name, 1, Dimension::kNoEnd};
  const std::string_view range = text.substr(sign + 1);
  const std::size_t dots = range.find("..");
  const std::int64_t first = size(range.substr(0, dots));
  const std::int64_t last = dots == std::string_view::npos ? first : size(range.substr(dots + 2));
  if (last < first) fail_input("the range {} is empty; write the smaller size first", quote(text));
  return {name, first, last};
}

SymbolicShape make_shape(SymbolicShape dimensions) {
  smallest(dimensions);
  for (Dimension& dimension : dimensions) {
    for (const Dimension& other : dimensions) {
      if (other.name.empty() || other.name != dimension.name || other.last == Dimension::kNoEnd)
        continue;
      if (dimension.last != Dimension::kNoEnd &&
          (dimension.first != other.first || dimension.last != other.last)) {
        fail_input("the dimension {} has two different ranges", quote(dimension.name));
      }
      dimension = other;
    }
  }
  return dimensions;
}

Dims smallest(const SymbolicShape& shape) {
  Dims sizes;
  for (const Dimension& dimension : shape) sizes.push_back(dimension.first);
  return sizes;
}

std::string to_string(const SymbolicShape& shape) {
  std::vector<std::string> parts;
  for (const Dimension& dimension : shape) {
    parts.push_back(dimension.name.empty() ? std::to_string(dimension.first) : dimension.name);
  }
  return "[" + join(parts, ", ") + "]";
}

Call CallPattern::at(const Dims& sizes) const {
  const OpDefinition& op = call.op().definition();
  std::bitset<kMaxOperands> named;
  for (const std::string& name : operands) named[op.operand_index(name)] = true;
  for (const auto& [name, unused] : dtypes) {
    if (const std::size_t index = op.operand_index(name); index < op.inputs.size())
      named[index] = true;
  }
  const bool wants_all_outputs = (named >> op.inputs.size()).none();
  Call bound = call;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const Operand& operand = op.operand(i);
    if (!named[i] && (i < op.inputs.size() ? operand.is_optional : !wants_all_outputs)) continue;
    DType own = operand.has_call_dtype ? dtype : operand.dtypes.back();
    if (const auto found = dtypes.find(operand.name); found != dtypes.end()) own = found->second;
    bound.bind(operand.name, {nullptr, own, shape_of_operand(call, i, sizes, 1)});
  }
  return bound;
}

SymbolicShape CallPattern::shape_of(const OutputInfo& output) const {
  const OpDefinition& op = call.op().definition();
  if (op.shape_rule == ShapeRule::range) return {Dimension::of(output.shape[0])};
  return shape_of_operand(call, op.operand_index(output.name), shape, Dimension::of(1));
}

}  // namespace rowjit
