// The CUDA Driver API, loaded and initialised on first use.
#pragma once

#include <cuda.h>

#include <string_view>

#include "support/driver_library.hpp"

// clang-format off
#define ROWJIT_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuGetErrorName) X(cuGetErrorString) \
  X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxGetState) \
  X(cuCtxGetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
  X(cuCtxGetDevice) X(cuStreamGetCtx) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) \
  X(cuLibraryLoadData) X(cuLibraryUnload) X(cuLibraryGetKernel) X(cuKernelSetAttribute) \
  X(cuKernelGetFunction) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuOccupancyMaxActiveClusters) X(cuOccupancyMaxPotentialClusterSize) X(cuLaunchKernelEx) \
  X(cuMemAlloc) X(cuMemFree) X(cuMemcpyAsync) X(cuMemsetD8Async) \
  X(cuMemPoolCreate) X(cuMemPoolDestroy) X(cuMemPoolSetAttribute) X(cuMemAllocFromPoolAsync) \
  X(cuMemFreeAsync) X(cuThreadExchangeStreamCaptureMode) \
  X(cuStreamIsCapturing) X(cuStreamBeginCapture) X(cuStreamEndCapture) \
  X(cuGraphInstantiate) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord)
// clang-format on

namespace rowjit {

struct DriverApi {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define ROWJIT_DECLARE(name) decltype(&::name) name = nullptr;
  ROWJIT_DRIVER_FUNCTIONS(ROWJIT_DECLARE)
#undef ROWJIT_DECLARE
  // cuda.h renames cuEventElapsedTime to a version that drivers before CUDA 12.8 lack.
  CUresult (*elapsed_milliseconds)(float*, CUevent, CUevent) = nullptr;
  int version = 0;  // 12030 for CUDA 12.3.
};

// Throws where there is no driver or no GPU.
const DriverApi& driver();

// For tests and benchmarks: a function that the library itself has no use for.
template <class Function>
Function* driver_function(const char* name) {
  driver();
  Function* function = nullptr;
  SharedLibrary::find_loaded(kDriverLibrary).value().resolve(function, name);
  return function;
}

// `action` completes "cannot ...".
[[noreturn]] void fail_cuda(CUresult result, std::string_view action);

inline void check_cuda(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) fail_cuda(result, action);
}

// For destructors, which cannot throw: prints a warning instead.
void warn_cuda(CUresult result, std::string_view action) noexcept;

}  // namespace rowjit
