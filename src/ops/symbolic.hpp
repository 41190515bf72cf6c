// Shapes whose sizes may be names, and calls that are described by one.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rowjit/op.hpp"

namespace rowjit {

// A number, or a name that stands for any size from `first` to `last`.
struct Dimension {
  static constexpr std::int64_t kNoEnd = std::numeric_limits<std::int64_t>::max();

  std::string name;
  std::int64_t first = 0;
  std::int64_t last = 0;

  static Dimension of(std::int64_t size) { return {"", size, size}; }
};

using SymbolicShape = std::vector<Dimension>;

// "4096", "B" or "V=1..65536".
Dimension parse_dimension(std::string_view text);

// Checks the rank, and gives a name that appears twice its one range in both places.
SymbolicShape make_shape(SymbolicShape dimensions);

// Each dimension at its first size.
Dims smallest(const SymbolicShape& shape);

std::string to_string(const SymbolicShape& shape);

// A call with no data, in which every operand is dense and has the full shape.
struct CallPattern {
  Call call;  // With its axis and settings.
  DType dtype = DType::f32;
  SymbolicShape shape = {};

  // Optional inputs to include and outputs to compute; with no output named, all are.
  std::vector<std::string> operands = {};

  // For operands that do not have the call's dtype, where it is not their default.
  std::map<std::string, DType> dtypes = {};

  // The call for one of the shapes that it stands for.
  [[nodiscard]] Call at(const Dims& sizes) const;

  // The shape of one of that call's outputs.
  [[nodiscard]] SymbolicShape shape_of(const OutputInfo& output) const;
};

}  // namespace rowjit
