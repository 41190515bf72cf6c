#include "driver/api.hpp"

#include <string>

#include "support/error.hpp"
#include "support/log.hpp"

namespace rowjit {
namespace {

constexpr int kOldestDriver = 12000;

std::string describe(const DriverApi& api, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", meaning, name);
}

std::string cuda_name(int version) {
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

// The driver says that it is not initialised, also to cuInit, only in such a child.
constexpr std::string_view kForkMend =
    "this process was forked after the driver had started; fork before the first use of the GPU, "
    "or spawn a new process";

std::string mend_for(CUresult result) {
  switch (result) {
    case CUDA_ERROR_NOT_INITIALIZED:
      return fmt::format("; {}", kForkMend);
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "; free some GPU memory, or use smaller tensors";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
      return "; check that every tensor is in this GPU's memory and as large as its shape says";
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return fmt::format(
          "; NVRTC may be too new for this driver, which is for {}, so update the driver or set "
          "ROWJIT_NVRTC",
          cuda_name(driver().version));
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
      return "; the context may have only a part of the GPU, as a green context has";
    default:
      return "";
  }
}

DriverApi load_driver() {
  std::string reason;
  const auto library = SharedLibrary::open(kDriverLibrary, reason);
  if (!library) {
    fail_environment("cannot load the NVIDIA driver ({}); install it to run on a GPU", reason);
  }
  DriverApi api;
  api.version = driver_version(*library);
  if (api.version > 0 && api.version < kOldestDriver) {
    fail_environment("the NVIDIA driver is for {}, but rowjit needs one for {} or later",
                     cuda_name(api.version), cuda_name(kOldestDriver));
  }
#define ROWJIT_RESOLVE(name) library->resolve(api.name, ROWJIT_SYMBOL_NAME(name));
  ROWJIT_DRIVER_FUNCTIONS(ROWJIT_RESOLVE)
#undef ROWJIT_RESOLVE
  library->resolve(api.elapsed_milliseconds, "cuEventElapsedTime");
  if (const CUresult result = api.cuInit(0); result != CUDA_SUCCESS) {
    fail_environment("the NVIDIA driver has no usable GPU: {}; {}", describe(api, result),
                     result == CUDA_ERROR_NOT_INITIALIZED
                         ? kForkMend
                         : "check nvidia-smi and CUDA_VISIBLE_DEVICES");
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
