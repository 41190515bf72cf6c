#include "ops/symbolic.hpp"

#include <algorithm>

#include "ops/backward.hpp"
#include "ops/check.hpp"
#include "ops/shape_rules.hpp"
#include "support/arithmetic.hpp"
#include "support/dtype.hpp"
#include "support/error.hpp"
#include "support/shape.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

// Rows get a gap between them, or else the elements do.
Dims typical_strides(LayoutClass layout, Dims shape) {
  if (layout == LayoutClass::dense || shape.empty()) return {};
  element_count(shape);
  std::int64_t& pitch = shape[shape.size() - 1];
  if (layout == LayoutClass::aligned) pitch = round_up<std::int64_t>(pitch + 1, 16);
  if (layout == LayoutClass::contiguous) pitch = (pitch + 1) | 1;
  if (layout == LayoutClass::strided) pitch *= 2;
  Dims strides = strides_of({.shape = shape});
  if (layout == LayoutClass::strided) strides[shape.size() - 1] = 2;
  return strides;
}

Choices::Operands operands_of(const CallPattern& pattern) {
  const OpDefinition& op = pattern.call.op().definition();
  Choices named = choices_of_settings(pattern.call);
  named.dtype = pattern.dtype;
  for (const std::string& name : pattern.operands) named.operands[op.operand_index(name)] = true;
  for (const auto& [name, unused] : pattern.dtypes) {
    if (const std::size_t index = op.operand_index(name); index < op.inputs.size())
      named.operands[index] = true;
  }
  if (op.forward != nullptr) return complete_backward_operands(op, named);
  const bool wants_all_outputs = (named.operands >> op.inputs.size()).none();
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    if (i < op.inputs.size() ? !op.inputs[i].is_optional : wants_all_outputs)
      named.operands[i] = true;
  }
  return named.operands;
}

// The axis along which its first input holds the second too, if it does.
std::optional<std::size_t> axis_of_halves(const CallPattern& pattern, std::size_t rank) {
  const OpDefinition& op = pattern.call.op().definition();
  if (!op.halves || rank == 0 || operands_of(pattern)[op.operand_index(op.halves->second)])
    return std::nullopt;
  return reduced_axes(pattern.call, rank).end - 1;
}

// Of a range of widths, only those are meant that the op can pick from.
Dims wide_enough(const CallPattern& pattern, Dims sizes, const ReducedAxes& reduced) {
  const auto& least_width = pattern.call.op().definition().least_width;
  const std::size_t axis = reduced.end - 1;
  if (!least_width || axis >= std::min(sizes.size(), pattern.shape.size())) return sizes;
  std::int64_t least = least_width(pattern.call);
  for (std::size_t other = 0; other < axis; ++other) {
    if (reduced.has(other)) least = ceil_div(least, std::max<std::int64_t>(sizes[other], 1));
  }
  if (const Dimension& range = pattern.shape[axis]; range.first < range.last)
    sizes[axis] = std::max(sizes[axis], std::min(least, range.last));
  return sizes;
}

}  // namespace

Dimension count_groups(const SymbolicShape& row, int group) {
  std::vector<std::string> factors;
  Dimension groups{"", count_groups(smallest(row), group), Dimension::kNoEnd};
  for (const Dimension& size : row)
    factors.push_back(size.name.empty() ? std::to_string(size.first) : size.name);
  if (std::ranges::all_of(row, &std::string::empty, &Dimension::name))
    return Dimension::of(groups.first);
  groups.name = fmt::format("ceil({}/{})", join(factors, "*"), group);
  return groups;
}

CallPattern with_halves_apart(CallPattern pattern) {
  const std::optional<std::size_t> axis = axis_of_halves(pattern, pattern.shape.size());
  pattern.shape = make_shape(pattern.shape);
  if (!axis || pattern.shape[*axis].first == pattern.shape[*axis].last) return pattern;
  Dimension& size = pattern.shape[*axis];
  size = {"half of " + size.name, ceil_div<std::int64_t>(size.first, 2), size.last / 2};
  pattern.operands.emplace_back(pattern.call.op().definition().halves->second);
  pattern.layout = std::max(pattern.layout, LayoutClass::aligned);
  return pattern;
}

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

SymbolicShape parse_shape(std::string_view text) {
  SymbolicShape shape;
  if (lower_case(text) == "scalar") return shape;
  for (const std::string_view part : split(text, ',')) shape.push_back(parse_dimension(part));
  return make_shape(shape);
}

LayoutClass parse_layout_class(std::string_view name) {
  const std::vector<std::string> names{"dense", "aligned", "contiguous", "strided"};
  const auto found = std::ranges::find(names, lower_case(name));
  if (found == names.end()) fail_input("unknown layout {}; {}", quote(name), suggest(name, names));
  return static_cast<LayoutClass>(found - names.begin());
}

SymbolicShape make_shape(SymbolicShape dimensions) {
  smallest(dimensions);
  for (Dimension& dimension : dimensions) {
    if (dimension.first < 0 || dimension.last < dimension.first ||
        (dimension.name.empty() && dimension.last != dimension.first)) {
      fail_input("the sizes from {} to {} must be a range that is not empty, and have a name",
                 dimension.first, dimension.last);
    }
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
  const Choices::Operands wanted = operands_of(*this);
  const CallAxes axes(call, sizes.size());
  const std::optional<std::size_t> meant = operand_meant_by(op, dtype);
  const DType common = meant && saturates(dtype) ? DType::f32 : dtype;
  Dims whole = wide_enough(*this, sizes, axes.reduced);
  Dims with_both_halves = whole;
  if (const auto axis = axis_of_halves(*this, sizes.size())) {
    // Of a range of sizes only the even ones are meant.
    if (*axis < shape.size() && shape[*axis].first < shape[*axis].last)
      with_both_halves[*axis] += sizes[*axis] % 2;
    whole[*axis] = with_both_halves[*axis] / 2;
  }
  Call bound = call;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const Operand& operand = op.operand(i);
    if (!wanted[i]) continue;
    DType own = operand.dtype_rule == DTypeRule::any && !is_float(common)
                    ? DType::f32
                    : operand.default_dtype(call, common);
    if (i == meant) own = dtype;
    for (const std::size_t model : {operand.gradient_of.value_or(i), i}) {
      if (const auto found = dtypes.find(op.operand(model).name);
          found != dtypes.end() && (model == i || !saturates(found->second)))
        own = found->second;
    }
    Tensor tensor{
        nullptr, own,
        axes.shape_of(i, op.halves && operand.name == op.halves->first ? with_both_halves : whole)};
    if (operand.is_table())
      tensor.shape = axes.shape_of_table(
          i, whole, element_count(whole) / std::max<std::int64_t>(axes.width_of(whole), 1));
    if (operand.extent == Extent::element) tensor.strides = typical_strides(layout, tensor.shape);
    bound.bind(operand.name, tensor);
  }
  return bound;
}

SymbolicShape symbolic_shape_of(const CallPattern& pattern, const OutputInfo& output) {
  const OpDefinition& op = pattern.call.op().definition();
  if (op.shape_rule == ShapeRule::range) return {Dimension::of(output.shape[0])};
  const CallAxes axes(pattern.call, pattern.shape.size());
  SymbolicShape whole = pattern.shape;
  if (const auto axis = axis_of_halves(pattern, whole.size()))
    whole[*axis] = count_groups(SymbolicShape{whole[*axis]}, 2);
  return axes.shape_of(op.operand_index(output.name), whole);
}

}  // namespace rowjit
