// Writes the body of one launch of a plan.
#pragma once

#include "codegen/code.hpp"
#include "ir/problem.hpp"
#include "schedule/plan.hpp"

namespace rowjit {

Code write_step(const Signature& signature, const Bucket& bucket, const Plan& plan,
                const Step& step);

}  // namespace rowjit
