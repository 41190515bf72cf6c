// Checks a call's arguments and turns it into a problem.
#pragma once

#include "ir/problem.hpp"
#include "rowjit/op.hpp"

namespace rowjit {

// Binds every input to a tensor of this dtype and shape, with no data.
void bind_inputs(Call& call, DType dtype, const Dims& shape);

// For planning: outputs may be unbound and data null, which counts as aligned.
Problem check_shapes(const Call& call);

// For running: every operand must be bound to memory of its own.
Problem check(const Call& call);

}  // namespace rowjit
