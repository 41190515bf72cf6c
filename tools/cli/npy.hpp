// NumPy's .npy format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/array.hpp"
#include "support/dtype.hpp"

namespace rowjit::cli {

inline bool is_numpys_own(DType dtype) { return !facts_of(dtype).npy_code.starts_with('V'); }

// Reads format versions 1 to 3, in either byte order, in C or Fortran order. The sizes that a
// header claims are checked against the contents before anything is allocated. The type V2 is
// read as bf16, and only if that is expected.
Array parse_npy(std::string_view contents, std::optional<DType> expected = {});

// The same for a file, which errors then name. No more is read than its header promises.
Array read_npy(const std::string& path, std::optional<DType> expected = {});

// What goes before the bytes of an array in a .npy file.
std::string npy_header(const Array& array);

}  // namespace rowjit::cli
