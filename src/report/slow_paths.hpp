// Why a kernel will be well below copy speed, where its caller can do something about that.
#pragma once

#include <string>
#include <vector>

#include "lower/module.hpp"

namespace rowjit::report {

struct SlowPath {
  std::string cause;
  std::string remedy;
};

std::vector<SlowPath> slow_paths_of(const Signature& signature, const Module& module);

}  // namespace rowjit::report
