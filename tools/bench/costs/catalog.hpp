// The calls on which schedules are timed: named ops, in named views.
#pragma once

#include <string>
#include <vector>

#include "ir/problem.hpp"

namespace rowjit::costs {

// Calls that differ only in their number of rows, so that one kernel can serve them all.
struct Case {
  std::string op;
  DType dtype = DType::f32;
  std::string view;
  std::int64_t width = 0;
  std::int64_t inner = 0;  // What it means is up to the view.
  std::vector<std::int64_t> rows;

  bool operator==(const Case&) const = default;
};

// It has no data, and its program lives as long as the process.
Problem problem_of(const Case& calls, std::int64_t rows);

const Op& op_of(const Case& calls);

}  // namespace rowjit::costs
