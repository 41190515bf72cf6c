// Families of calls, described ahead of time by shapes whose sizes may be ranges.
//
//   rowjit::CallPattern pattern{rowjit::Call(softmax), rowjit::DType::bf16,
//                               rowjit::parse_shape("B=1..256,V=1..65536")};
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rowjit/op.hpp"

namespace rowjit {

#pragma GCC visibility push(default)

// A number, or a name that stands for any size from `first` to `last`.
struct Dimension {
  static constexpr std::int64_t kNoEnd = std::numeric_limits<std::int64_t>::max();

  std::string name;
  std::int64_t first = 0;
  std::int64_t last = 0;

  static Dimension of(std::int64_t size) { return {"", size, size}; }
};

using SymbolicShape = std::vector<Dimension>;

// "4096,50257", "B,V=1..65536" or "scalar".
SymbolicShape parse_shape(std::string_view text);

// How the tensors of a family may lie in memory. Each class takes in those before it.
enum class LayoutClass : std::uint8_t {
  dense,       // Row-major and of the full shape, at multiples of 16 bytes.
  aligned,     // The last axis is contiguous, and the other strides are 0 or such multiples.
  contiguous,  // The last axis is contiguous, at any address.
  strided,     // Anything.
};

struct CallPattern {
  Call call;  // With its axes and settings, and nothing bound.
  DType dtype = DType::f32;
  SymbolicShape shape = {};
  LayoutClass layout = LayoutClass::dense;

  // Optional inputs to include and outputs to compute; with no output named, all are. A backward op
  // also gets the gradient of the first output, if no other is named, and what it must read.
  std::vector<std::string> operands = {};

  // For operands that do not have the call's dtype, where it is not their default.
  std::map<std::string, DType> dtypes = {};

  // A call of the family, with no data. Its strides are typical of the layout class.
  [[nodiscard]] Call at(const Dims& sizes) const;
};

// One checked pattern for each op, dtype and shape of a workload file.
std::vector<CallPattern> read_workload(const std::filesystem::path& path);

#pragma GCC visibility pop

}  // namespace rowjit
