// Sees a call's tensors as rows.
#pragma once

#include <cstddef>
#include <span>

#include "ir/problem.hpp"

namespace rowjit {

// Sets the problem's sizes, axes, data and strides. `tensors` is by operand of its program.
void arrange_rows(Problem& problem, const Dims& whole, std::size_t axis,
                  std::span<const Tensor* const> tensors);

}  // namespace rowjit
