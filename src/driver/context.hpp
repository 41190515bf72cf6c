// Which context and device a call runs on.
#pragma once

#include <optional>
#include <string>

#include "driver/api.hpp"

namespace rowjit {

// Makes a stream's context current, and restores the caller's afterwards. For a default stream
// that is the current context or, where there is none, the primary context of device 0.
class ContextScope {
 public:
  explicit ContextScope(CUstream stream = nullptr);
  explicit ContextScope(CUcontext context);

  // The current context if it is on this GPU, and else the GPU's primary one.
  static ContextScope on_device(int ordinal);

  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  [[nodiscard]] CUcontext context() const { return context_; }
  [[nodiscard]] CUdevice device() const { return device_; }

 private:
  ContextScope(CUcontext wanted, CUcontext current) { enter(wanted, current); }
  void enter(CUcontext wanted, CUcontext current);

  CUcontext context_ = nullptr;
  bool has_pushed_ = false;
  CUdevice device_ = 0;
};

// While a stream is being captured into a graph, the driver refuses calls that create resources.
// Within this scope it allows them on this thread.
class RelaxedCaptureScope {
 public:
  RelaxedCaptureScope();
  ~RelaxedCaptureScope();
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

bool is_capturing(CUstream stream);

struct DeviceFacts {
  std::string name;
  int arch = 0;
  int sm_count = 0;
  int max_shared_bytes = 0;
  int l2_bytes = 0;
};

CUdevice first_device();
DeviceFacts device_facts(CUdevice device);

// Nothing if a GPU can be used; otherwise the reason.
std::optional<std::string> why_no_gpu();

}  // namespace rowjit
