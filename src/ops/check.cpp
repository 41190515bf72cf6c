#include "ops/check.hpp"

#include <algorithm>
#include <cstdlib>

#include "ops/overlap.hpp"
#include "ops/rows.hpp"
#include "ops/shape_rules.hpp"
#include "support/dtype.hpp"
#include "support/error.hpp"
#include "support/shape.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr double kWidestSpan = 0x1p56;

void check_size_rules(const OpDefinition& op, const Operand& operand, const Dims& shape) {
  if (!operand.ranks.has(std::ssize(shape))) {
    fail_input("{}: '{}' has the shape {}, but its rank must be {}", op.name, operand.name,
               to_string(shape), to_string(operand.ranks));
  }
  if (operand.elements != CountRange{} && !operand.elements.has(element_count(shape))) {
    fail_input("{}: '{}' has the shape {}, but its number of elements must be {}", op.name,
               operand.name, to_string(shape), to_string(operand.elements));
  }
}

void check_tensor(const OpDefinition& op, const Operand& operand, const Tensor& tensor,
                  DType call_dtype) {
  if (std::ranges::count(operand.dtypes, tensor.dtype) == 0) {
    std::vector<std::string> names;
    for (const DType dtype : operand.dtypes) names.emplace_back(name_of(dtype));
    fail_input("{}: '{}' is {}, but must be {}", op.name, operand.name, name_of(tensor.dtype),
               join(names, " or "));
  }
  if (operand.has_call_dtype && tensor.dtype != call_dtype) {
    fail_input("{}: '{}' is {}, but must be {} like the operands before it", op.name, operand.name,
               name_of(tensor.dtype), name_of(call_dtype));
  }
  element_count(tensor.shape);
  if (!tensor.strides.empty() && tensor.strides.size() != tensor.shape.size()) {
    fail_input("{}: '{}' has the shape {}, but the strides {}", op.name, operand.name,
               to_string(tensor.shape), to_string(tensor.strides));
  }
  double span = 0;
  for (std::size_t axis = 0; axis < tensor.strides.size(); ++axis) {
    if (tensor.shape[axis] > 1)
      span += std::abs(double(tensor.strides[axis])) * double(tensor.shape[axis]);
  }
  if (span > kWidestSpan) {
    fail_input("{}: the strides {} of '{}' span more than 2^56 elements", op.name,
               to_string(tensor.strides), operand.name);
  }
  if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (size_of(tensor.dtype) - 1)) != 0) {
    fail_input("{}: the address of '{}' is not a multiple of {}, the size of its elements", op.name,
               operand.name, size_of(tensor.dtype));
  }
}

Choices check_operands(const Call& call) {
  const OpDefinition& op = call.op().definition();
  Choices choices;
  choices.dtype = dtype_of_call(call);
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    if (const std::optional<Tensor>& tensor = CallAccess::tensor(call, i)) {
      check_tensor(op, op.operand(i), *tensor, choices.dtype);
      // For planning, an output with no data gets its shape later.
      if (i < op.inputs.size() || tensor->data != nullptr)
        check_size_rules(op, op.operand(i), tensor->shape);
      choices.operands[i] = true;
    } else if (i < op.inputs.size() && !op.inputs[i].is_optional) {
      fail_input("{} needs the input '{}'", op.name, op.inputs[i].name);
    }
  }
  for (std::size_t i = 0; i < op.settings.size(); ++i) {
    choices.flags[i] =
        op.settings[i].kind == Setting::Kind::flag && real_value(CallAccess::setting(call, i)) != 0;
  }
  return choices;
}

Tensor needed_output(const Call& call, std::size_t index, DType call_dtype, const Dims& whole) {
  const Operand& output = call.op().definition().operand(index);
  return {nullptr, output.has_call_dtype ? call_dtype : output.dtypes.back(),
          shape_of_operand(call, index, whole, 1)};
}

// Every operand that is wanted is bound, and `whole` is the call's shape.
Problem problem_of(const Call& call, const Choices& choices, const Dims& whole) {
  const Variant& variant = call.op().definition().variant(choices);
  Problem problem;
  problem.signature.program = &variant.program;
  std::array<const Tensor*, kMaxOperands> tensors;
  for (std::size_t i = 0; i < variant.operands.size(); ++i) {
    tensors[i] = &*CallAccess::tensor(call, variant.operands[i]);
    problem.signature.dtypes[i] = tensors[i]->dtype;
    if (tensors[i]->dtype == DType::f64) problem.signature.compute = DType::f64;
  }
  arrange_rows(problem, whole, checked_axis(call, whole.size()),
               std::span(tensors).first(variant.operands.size()));
  for (std::size_t i = 0; i < variant.settings.size(); ++i) {
    const Scalar value = CallAccess::setting(call, variant.settings[i]);
    problem.params[i] = variant.program.params[i].type == Type::real
                            ? Number::of_real(real_value(value))
                            : Number::of_integer(integer_value(value).value());
  }
  return problem;
}

void check_output_shape(const Call& call, std::size_t index, const Dims& whole) {
  const Dims& shape = CallAccess::tensor(call, index)->shape;
  if (call.op().definition().operand(index).extent == Extent::element && shape == whole) return;
  if (const Dims needed = shape_of_operand(call, index, whole, 1); shape != needed) {
    fail_input("{}: '{}' has the shape {}, but must have {}", call.op().name(),
               call.op().definition().operand(index).name, to_string(shape), to_string(needed));
  }
}

void check_workspace_is_apart(const Call& call, std::size_t index) {
  const std::span<std::byte> bytes = CallAccess::workspace(call);
  const auto size = static_cast<std::int64_t>(std::min(bytes.size(), std::size_t{1} << 56));
  if (overlap({bytes.data(), DType::boolean, {size}}, *CallAccess::tensor(call, index))) {
    fail_input("{}: the workspace overlaps '{}'", call.op().name(),
               call.op().definition().operand(index).name);
  }
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  if (a.data != b.data || a.dtype != b.dtype || a.shape != b.shape) return false;
  const Dims a_strides = strides_of(a);
  const Dims b_strides = strides_of(b);
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a_strides[axis] != b_strides[axis]) return false;
  }
  return true;
}

void check_output_is_apart(const Call& call, std::size_t index) {
  const OpDefinition& op = call.op().definition();
  const Operand& output = op.operand(index);
  const Tensor& tensor = *CallAccess::tensor(call, index);
  if (overlaps_itself(tensor)) {
    fail_input("{}: the output '{}' overlaps itself, with the shape {} and the strides {}", op.name,
               output.name, to_string(tensor.shape), to_string(tensor.strides));
  }
  for (std::size_t i = 0; i < index; ++i) {
    const std::optional<Tensor>& other = CallAccess::tensor(call, i);
    if (!other) continue;
    // One thread writes a row's value while others may have yet to read it.
    const bool may_be_in_place = i < op.inputs.size() && output.extent == Extent::element &&
                                 op.inputs[i].extent == Extent::element;
    if ((may_be_in_place && is_same_view(tensor, *other)) || !overlap(tensor, *other)) continue;
    fail_input("{}: the output '{}' overlaps '{}'; it must be apart from it{}", op.name,
               output.name, op.operand(i).name,
               may_be_in_place ? ", or exactly the same tensor" : "");
  }
}

}  // namespace

DType dtype_of_call(const Call& call) {
  const OpDefinition& op = call.op().definition();
  std::optional<DType> first_float;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const std::optional<Tensor>& tensor = CallAccess::tensor(call, i);
    if (tensor && op.operand(i).has_call_dtype) return tensor->dtype;
    if (tensor && !first_float && is_float(tensor->dtype)) first_float = tensor->dtype;
  }
  return first_float.value_or(DType::f32);
}

Problem check_shapes(const Call& call) {
  const OpDefinition& op = call.op().definition();
  Choices choices = check_operands(call);
  const bool wants_all = (choices.operands >> op.inputs.size()).none();
  const Dims whole = shape_of_call(call, choices.dtype);
  Call completed = call;
  for (std::size_t i = op.inputs.size(); i < op.operand_count(); ++i) {
    if (!wants_all && !choices.operands[i]) continue;
    choices.operands[i] = true;
    const Tensor needed = needed_output(call, i, choices.dtype, whole);
    const std::optional<Tensor>& bound = CallAccess::tensor(call, i);
    if (!bound || (bound->data == nullptr && bound->shape != needed.shape))
      completed.bind(op.operand(i).name, needed);
    check_output_shape(completed, i, whole);
  }
  return problem_of(completed, choices, whole);
}

Problem check(const Call& call) {
  const OpDefinition& op = call.op().definition();
  const Choices choices = check_operands(call);
  const std::size_t inputs = op.inputs.size();
  if ((choices.operands >> inputs).none())
    fail_input("{} needs the output '{}'", op.name, join(names_of(op.outputs), "' or '"));
  const Dims whole = shape_of_call(call, choices.dtype);
  for (std::size_t i = 0, count = op.operand_count(); i < count; ++i) {
    const std::optional<Tensor>& tensor = CallAccess::tensor(call, i);
    if (!tensor) continue;
    if (i >= inputs) check_output_shape(call, i, whole);
    if (tensor->data == nullptr && element_count(tensor->shape) > 0) {
      fail_input("{}: the data of '{}' is null", op.name, op.operand(i).name);
    }
    if (i >= inputs) check_output_is_apart(call, i);
    if (!CallAccess::workspace(call).empty()) check_workspace_is_apart(call, i);
  }
  return problem_of(call, choices, whole);
}

std::vector<OutputInfo> Call::outputs() const {
  const OpDefinition& op = op_.definition();
  const DType dtype = check_operands(*this).dtype;
  const Dims whole = shape_of_call(*this, dtype);
  std::vector<OutputInfo> outputs;
  for (std::size_t i = op.inputs.size(); i < op.operand_count(); ++i) {
    const Tensor needed = needed_output(*this, i, dtype, whole);
    outputs.push_back({op.operand(i).name, needed.dtype, needed.shape});
  }
  return outputs;
}

}  // namespace rowjit
