// Inputs of which an integer chooses one entry for each row.
#ifndef ROWJIT_TABLES_CUH
#define ROWJIT_TABLES_CUH

#include "tile.cuh"

namespace rowjit::device {

// As in src/ir/problem.hpp.
struct Table {
  i64 entries;
  i64 stride;
};

// With an index out of range there is nothing to read, and all values are 0.
template <class T>
struct TableEntry {
  ROWJIT_DEVICE TableEntry(const T* first, Table table, i64 index)
      : exists(u64(index) < u64(table.entries)),
        data(first + (exists ? index * table.stride : 0)) {}

  // The first column that must not be read.
  ROWJIT_DEVICE i64 end(i64 width) const { return exists ? width : 0; }

  template <class Load>
  ROWJIT_DEVICE auto or_zero(Load load) const {
    return exists ? load() : decltype(load()){};
  }

  bool exists;
  const T* data;
};

}  // namespace rowjit::device

#endif
