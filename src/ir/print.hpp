// The printed form of a program:
//
//   input x
//   t1 = exp(x - max(x))
//   output y = t1 / sum(t1)
#pragma once

#include <string>

#include "ir/program.hpp"

namespace rowjit {

// `spellings` gets each node as an expression, in the names of that text. A reduction is
// spelled out even if it has a name there.
std::string print(const Program& program, std::vector<std::string>* spellings = nullptr);

}  // namespace rowjit
