// Any bytes are either refused as bad input, or are an array of the size that its shape says.
#include <cstdlib>

#include "cli/npy.hpp"
#include "rowjit/error.hpp"
#include "support/shape.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    const rowjit::cli::Array array = rowjit::cli::parse_npy({data, size});
    if (array.bytes.size() != rowjit::byte_count(array.dtype, array.shape)) std::abort();
  } catch (const rowjit::Error& error) {
    if (error.cause() != rowjit::Error::Cause::input) throw;
  }
  return 0;
}
