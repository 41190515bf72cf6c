#include "ops/halves.hpp"

#include <bit>

#include "ops/shape_rules.hpp"
#include "support/error.hpp"
#include "support/shape.hpp"

namespace rowjit {

std::optional<Call> with_halves_apart(const Call& call) {
  const OpDefinition& op = call.op().definition();
  if (!op.halves || CallAccess::tensor(call, op.operand_index(op.halves->second))) return {};
  Tensor half = CallAccess::tensor(call, op.operand_index(op.halves->first)).value();
  const std::size_t axis = reduced_axes(call, half.shape.size()).end - 1;
  if (half.shape.empty() || half.shape[axis] % 2 != 0) {
    fail_input(
        "{}: '{}' has the shape {}, whose axis has no two halves; give it an even size, or give "
        "'{}'",
        op.name, op.halves->first, to_string(half.shape), op.halves->second);
  }
  half.strides = strides_of(half);
  half.shape[axis] /= 2;
  Call apart = call;
  apart.bind(op.halves->first, half);
  // For planning the data is null, and the second half's address still tells its alignment.
  const std::int64_t elements = half.shape[axis] * half.strides[axis];
  half.data = std::bit_cast<void*>(std::bit_cast<std::uintptr_t>(half.data) +
                                   static_cast<std::uintptr_t>(elements) * size_of(half.dtype));
  return apart.bind(op.halves->second, half);
}

}  // namespace rowjit
