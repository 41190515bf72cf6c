#include "driver/api.hpp"

#include <string>

#include "support/error.hpp"
#include "support/log.hpp"
#include "support/shared_library.hpp"

namespace rowjit {
namespace {

std::string describe(const DriverApi& api, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", meaning, name);
}

std::string_view mend_for(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "; free some GPU memory, or use smaller tensors";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
      return "; check that every tensor is in this GPU's memory and as large as its shape says";
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      return "; NVRTC may be newer than the driver, so update the driver or set ROWJIT_NVRTC";
    default:
      return "";
  }
}

DriverApi load_driver() {
  std::string reason;
  const auto library = SharedLibrary::open("libcuda.so.1", reason);
  if (!library) {
    fail_environment("cannot load the NVIDIA driver ({}); install it to run on a GPU", reason);
  }
  DriverApi api;
#define ROWJIT_RESOLVE(name) library->resolve(api.name, ROWJIT_SYMBOL_NAME(name));
  ROWJIT_DRIVER_FUNCTIONS(ROWJIT_RESOLVE)
#undef ROWJIT_RESOLVE
  library->resolve(api.elapsed_milliseconds, "cuEventElapsedTime");
  if (const CUresult result = api.cuInit(0); result != CUDA_SUCCESS) {
    fail_environment(
        "the NVIDIA driver has no usable GPU: {}; check nvidia-smi and "
        "CUDA_VISIBLE_DEVICES",
        describe(api, result));
  }
  return api;
}

}  // namespace

const DriverApi& driver() {
  static const DriverApi api = load_driver();
  return api;
}

void fail_cuda(CUresult result, std::string_view action) {
  fail_environment("cannot {}: {}{}", action, describe(driver(), result), mend_for(result));
}

void warn_cuda(CUresult result, std::string_view action) noexcept {
  // At exit the driver may have shut down first, and has then released everything itself.
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED) return;
  log_warning(fmt::format("cannot {}: {}", action, describe(driver(), result)));
}

}  // namespace rowjit
