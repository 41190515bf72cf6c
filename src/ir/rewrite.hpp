// Changes to a finished program.
#pragma once

#include <map>
#include <string>

#include "ir/program.hpp"

namespace rowjit {

// With inputs in place of the params of these names.
Program with_inputs_for_params(const Program& program, const std::map<std::string, Input>& inputs);

// With the inputs i0, i1 and so on, the params p0 and the outputs o0. No gradient has such a name.
Program with_numbered_names(Program program);

}  // namespace rowjit
