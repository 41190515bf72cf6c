// Any text is either refused as bad input, or is a program that prints, reads back and schedules.
#include <cstdlib>

#include "ops/symbolic.hpp"
#include "rowjit/rowjit.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace rowjit;  // NOLINT(google-build-using-namespace)
  std::optional<Op> op;
  try {
    op = Op::parse({data, size});
  } catch (const Error& error) {
    if (error.cause() != Error::Cause::input) throw;
    return 0;
  }
  if (Op::parse(op->text()).text() != op->text()) std::abort();
  if (kernel_source(CallPattern{Call(*op)}.at({3, 5}), "sm_75").empty()) std::abort();
  return 0;
}
