// The way from a problem to its kernel's source. None of it needs a GPU.
#pragma once

#include "codegen/emit.hpp"
#include "compile/nvrtc.hpp"
#include "ir/problem.hpp"
#include "ops/symbolic.hpp"
#include "schedule/target.hpp"

namespace rowjit {

Kernel generate(const Problem& problem, const Target& target);
Kernel generate(const Signature& signature, const Bucket& bucket, const Target& target);

// One for each bucket that the pattern can reach.
std::vector<Kernel> generate_all(const CallPattern& pattern, const Target& target);

CompileRequest compile_request(const Kernel& kernel, const Target& target);

}  // namespace rowjit
