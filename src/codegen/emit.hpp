// Turns a scheduled program into CUDA source.
#pragma once

#include <string>
#include <vector>

#include "ir/problem.hpp"
#include "schedule/bucket.hpp"
#include "schedule/plan.hpp"

namespace rowjit {

struct Kernel {
  std::string name;  // An identifier, and safe as a file name.
  Bucket bucket;
  Plan plan;
  std::vector<std::string> entries;  // The __global__ function of each step of the plan.
  std::string generated;             // What depends on the program; it #includes the templates.
  std::string record;  // The place of the tuning record that gave its schedule, if one did.

  // The source as it is compiled and dumped: one file that needs no header.
  [[nodiscard]] std::string source() const;
};

Kernel emit(const Signature& signature, const Bucket& bucket, const Schedule& schedule);

}  // namespace rowjit
