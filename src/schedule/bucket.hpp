// A bucket is the set of calls that one kernel serves.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "ir/problem.hpp"
#include "schedule/target.hpp"

namespace rowjit {

enum class Layout : std::uint8_t {
  aligned,     // Every row of every operand starts and ends on a pack boundary.
  contiguous,  // Rows start anywhere.
};

std::string_view name_of(Layout layout);

struct Bucket {
  static constexpr std::int64_t kNoEnd = std::numeric_limits<std::int64_t>::max();

  std::int64_t first_width = 0;
  std::int64_t last_width = 0;
  Layout layout = Layout::aligned;
  bool few_rows = false;  // Too few to fill the GPU, so that latency counts and not bandwidth.

  [[nodiscard]] bool has_end() const { return last_width != kNoEnd; }

  bool operator==(const Bucket&) const = default;
};

// "widths 3585 to 4096, aligned, many rows"
std::string to_string(const Bucket& bucket);

Bucket classify(const Problem& problem, const Target& target);

// Both ends belong to it.
struct Range {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

// Every bucket that dense tensors at aligned addresses can fall into, narrowest first.
std::vector<Bucket> reachable_buckets(const Signature& signature, const Target& target, Range rows,
                                      Range widths);

}  // namespace rowjit
