// NumPy's .npy format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/array.hpp"
#include "support/dtype.hpp"

namespace rowjit::cli {

inline bool is_numpys_own(DType dtype) {
  return dtype != DType::bf16 && !(is_float(dtype) && saturates(dtype));
}

// Reads format versions 1 to 3, in either byte order, in C or Fortran order. The sizes that a
// header claims are checked against the contents before anything is allocated. The types that
// ml_dtypes adds to NumPy's are read only if they are expected.
Array parse_npy(std::string_view contents, std::optional<DType> expected = {});

// The same for a file, which errors then name. No more is read than its header promises.
Array read_npy(const std::string& path, std::optional<DType> expected = {});

// What goes before the bytes of an array in a .npy file.
std::string npy_header(const Array& array);

}  // namespace rowjit::cli
