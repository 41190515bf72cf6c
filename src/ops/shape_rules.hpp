// The shape of a call, and of each of its operands.
#pragma once

#include <cstddef>

#include "ops/definition.hpp"

namespace rowjit {

// The index of the reduced axis. A 0-D tensor is one row of one element, and takes -1 or 0.
std::size_t checked_axis(const Call& call, std::size_t rank);

// By the op's shape rule. `dtype` is the call's. Each tensor's own size must have been checked.
Dims shape_of_call(const Call& call, DType dtype);

bool keeps_axis(const Call& call);

// What the operand's extent keeps of the call's shape. It serves numbers and symbolic sizes alike.
template <class Shape, class Size>
Shape shape_of_operand(const Call& call, std::size_t operand, const Shape& whole, const Size& one) {
  const OpDefinition& op = call.op().definition();
  const Extent extent = op.operand(operand).extent;
  if (extent == Extent::element) return whole;
  const std::size_t axis = checked_axis(call, whole.size());
  Shape shape;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    if (i == axis ? has_columns(extent) : has_rows(extent)) {
      shape.push_back(whole[i]);
    } else if (operand >= op.inputs.size() && keeps_axis(call)) {
      shape.push_back(one);
    }
  }
  return shape;
}

}  // namespace rowjit
