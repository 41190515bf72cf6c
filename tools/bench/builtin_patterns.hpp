// A call of each built-in op, for the benchmarks and the tests that go through all of them.
#pragma once

#include <algorithm>
#include <vector>

#include "ops/backward.hpp"
#include "ops/definition.hpp"
#include "ops/table.hpp"
#include "rowjit/pattern.hpp"

namespace rowjit {

// Those with rows, in their usual dtypes. A setting without a default, such as k, gets `required`.
inline std::vector<CallPattern> builtin_patterns(bool with_backward, int required = 3) {
  std::vector<CallPattern> patterns;
  for (const Op& forward : builtin_ops()) {
    const OpDefinition& definition = forward.definition();
    if (definition.shape_rule == ShapeRule::range) continue;
    const bool has_backward = std::ranges::any_of(definition.inputs, is_differentiable) &&
                              std::ranges::any_of(definition.outputs, is_differentiable);
    for (int order = 0; order <= (with_backward && has_backward ? 1 : 0); ++order) {
      Call call(order == 0 ? forward : forward.backward());
      for (const Setting& setting : definition.settings) {
        if (!setting.default_value) call.set(setting.name, required);
      }
      patterns.push_back({call, usual_dtype(definition)});
    }
  }
  return patterns;
}

}  // namespace rowjit
