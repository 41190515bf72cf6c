// How near a result must be to the interpreter's.
#pragma once

#include <optional>

namespace rowjit {

// A result may be off by relative * |exact| + absolute before it is rounded to its dtype.
struct ErrorBound {
  double relative = 0;
  double absolute = 0;
};

// By compute type.
struct FixedBounds {
  ErrorBound f32;
  ErrorBound f64;
};

// With none, the bound is worked out for each value from the program and its inputs.
using Accuracy = std::optional<FixedBounds>;

}  // namespace rowjit
