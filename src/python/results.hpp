// Which outputs a call from Python has, and their dtypes. Calls and their descriptions share this.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/definition.hpp"
#include "rowjit/pattern.hpp"

namespace rowjit::python {

// For a call that names none.
std::vector<std::string> usual_outputs(const Call& call);

// Those of the wanted outputs that the keyword `dtype` is for.
std::vector<std::string> outputs_given_dtype(const OpDefinition& op,
                                             const std::vector<std::string>& wanted, DType dtype);

// The pattern with each of its outputs named, and given the dtype that it has in such a call.
CallPattern as_called(CallPattern pattern, std::optional<DType> dtype);

}  // namespace rowjit::python
