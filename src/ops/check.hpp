// Checks a call's arguments and turns it into a problem.
#pragma once

#include "ir/problem.hpp"
#include "rowjit/op.hpp"

namespace rowjit {

// The dtype of the first bound operand that has the call's; failing that, of the first that is
// floating-point; failing that, f32.
DType dtype_of_call(const Call& call);

// For planning: data may be null, which counts as aligned, and an output with null data gets the
// shape that it needs. With no output bound, all are computed.
Problem check_shapes(const Call& call);

// For running: the operands must be bound to memory, and no output may spoil another operand.
Problem check(const Call& call);

}  // namespace rowjit
