// The built-in ops.
#pragma once

#include <vector>

#include "rowjit/op.hpp"

namespace rowjit {

const std::vector<Op>& builtin_ops();

}  // namespace rowjit
