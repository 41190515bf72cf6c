#include "driver/context.hpp"

#include <array>
#include <atomic>

#include "support/error.hpp"
#include "support/once_map.hpp"

namespace rowjit {
namespace {

// It stays retained, as the CUDA runtime's does: releasing it would free the caller's memory.
CUcontext primary_context(CUdevice device) {
  static GrowingMap<CUdevice, std::atomic<CUcontext>, 16> contexts;
  std::atomic<CUcontext>& retained = contexts[device];
  unsigned flags = 0;
  int is_active = 0;
  check_cuda(driver().cuDevicePrimaryCtxGetState(device, &flags, &is_active), "open the GPU");
  CUcontext context = retained;
  // After a reset of the device it must be retained again.
  if (context == nullptr || is_active == 0) {
    check_cuda(driver().cuDevicePrimaryCtxRetain(&context, device), "open the GPU");
    retained = context;
  }
  return context;
}

bool is_default(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

}  // namespace

ContextScope::ContextScope(CUstream stream) {
  CUcontext current = nullptr;
  check_cuda(driver().cuCtxGetCurrent(&current), "get the current context");
  CUcontext wanted = current;
  if (!is_default(stream)) {
    check_cuda(driver().cuStreamGetCtx(stream, &wanted), "get the stream's context");
  } else if (current == nullptr) {
    wanted = primary_context(first_device());
  }
  enter(wanted, current);
}

ContextScope ContextScope::on_device(int ordinal) {
  const DriverApi& api = driver();
  CUdevice wanted = 0;
  check_cuda(api.cuDeviceGet(&wanted, ordinal), "find the GPU");
  CUcontext current = nullptr;
  CUdevice device = 0;
  check_cuda(api.cuCtxGetCurrent(&current), "get the current context");
  if (current != nullptr) check_cuda(api.cuCtxGetDevice(&device), "get the context's device");
  return {current != nullptr && device == wanted ? current : primary_context(wanted), current};
}

ContextScope::ContextScope(CUcontext context) { enter(context, nullptr); }

void ContextScope::enter(CUcontext wanted, CUcontext current) {
  const DriverApi& api = driver();
  context_ = wanted;
  has_pushed_ = wanted != current;
  if (has_pushed_) check_cuda(api.cuCtxPushCurrent(wanted), "enter the stream's context");
  const CUresult result = api.cuCtxGetDevice(&device_);
  if (result != CUDA_SUCCESS && has_pushed_) {
    warn_cuda(api.cuCtxPopCurrent(&wanted), "restore the current context");
  }
  check_cuda(result, "get the context's device");
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (has_pushed_) warn_cuda(driver().cuCtxPopCurrent(&popped), "restore the current context");
}

RelaxedCaptureScope::RelaxedCaptureScope() {
  check_cuda(driver().cuThreadExchangeStreamCaptureMode(&mode_), "relax stream capture");
}

RelaxedCaptureScope::~RelaxedCaptureScope() {
  warn_cuda(driver().cuThreadExchangeStreamCaptureMode(&mode_), "restore stream capture");
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check_cuda(driver().cuStreamIsCapturing(stream, &status), "ask whether the stream is captured");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUdevice first_device() {
  CUdevice device = 0;
  check_cuda(driver().cuDeviceGet(&device, 0), "find a GPU");
  return device;
}

DeviceFacts device_facts(CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check_cuda(driver().cuDeviceGetAttribute(&value, which, device), "read the GPU's limits");
    return value;
  };
  std::array<char, 256> name{};
  check_cuda(driver().cuDeviceGetName(name.data(), name.size() - 1, device), "read the GPU's name");
  return {.name = name.data(),
          .arch = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .sm_count = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .max_shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          .l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
}

std::optional<std::string> why_no_gpu() {
  try {
    first_device();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace rowjit
