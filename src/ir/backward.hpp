// The program that computes the gradients of another.
#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/differentiate.hpp"

namespace rowjit {

inline std::string gradient_name(const std::string& operand) { return "d" + operand; }

// By the names of the forward program's operands.
struct GradientRequest {
  std::map<std::string, Broadcast> wanted;  // Inputs.
  std::set<std::string> upstream;           // The outputs whose gradients are given.
  std::set<std::string> available;          // The inputs and outputs that may be read.
  std::set<std::string> rounded;  // The outputs that are less precise than computing them again.
};

// It reads an output in place of computing that again, unless this costs more or loses precision.
// Only if it cannot do without does it have an input that is not available.
Program backward_program(const Program& forward, const GradientRequest& request);

}  // namespace rowjit
