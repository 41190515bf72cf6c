// Calls that give two inputs as the halves of one tensor. They run as if each were a view of it.
#pragma once

#include <optional>

#include "ops/definition.hpp"

namespace rowjit {

// The call with both inputs bound, if it has them in one tensor.
std::optional<Call> with_halves_apart(const Call& call);

}  // namespace rowjit
