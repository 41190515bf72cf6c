// The shared memory of a search along a long row. It follows templates/long_search.cuh.
#pragma once

#include <string>

#include "ir/problem.hpp"
#include "lower/phases.hpp"

namespace rowjit {

// Who searches a row.
struct SearchTeam {
  int threads = 0;  // Of each block.
  int blocks = 1;
  bool has_long_columns = false;  // A column may take more than 32 bits.

  [[nodiscard]] std::string_view column_type() const { return has_long_columns ? "i64" : "int"; }
  [[nodiscard]] std::size_t column_bytes() const { return has_long_columns ? 8 : 4; }
};

struct SearchSpace {
  SearchSpace(const Signature& signature, const Phase& phase, const SearchTeam& team);

  int sets = 256;  // The maxima from which it takes its bound.
  int room = 256;  // For the elements that reach that.
  std::string type;
  std::size_t bytes = 0;
};

// Of a value with its column.
inline std::size_t entry_bytes(std::size_t value, std::size_t column) {
  return value + column == 8 ? 8 : 16;
}

}  // namespace rowjit
