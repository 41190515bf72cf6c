#include "runtime/fixture.hpp"

#include <fmt/core.h>

#include "ops/check.hpp"
#include "support/shape.hpp"
#include "tune/device_check.hpp"
#include "tune/random_values.hpp"

namespace rowjit::test {

std::string driver_prefix() {
  if (mock_driver_directory().empty()) return "";
  return fmt::format("LD_LIBRARY_PATH='{}' ", mock_driver_directory().string());
}

Softmax::Softmax(DType dtype, const Dims& shape)
    : x_(byte_count(dtype, shape)), y_(x_.size()), call_(Op::builtin("softmax")) {
  fill_bytes(y_.data(), 0xff, y_.size());
  if (mock_driver_directory().empty())
    copy_bytes(x_.data(), normal_values(dtype, element_count(shape), 1).data(), x_.size());
  call_.bind("x", {x_.data(), dtype, shape}).bind("y", {y_.data(), dtype, shape});
}

std::string Softmax::fault() const {
  std::string fault;
  if (mock_driver_directory().empty()) {
    fault = verify_on_device(check(call_), call_.op().definition().accuracy, 1 << 20).first_failure;
  } else if (*y_.data() != std::byte{0}) {
    fault = "no kernel has run";
  }
  fill_bytes(y_.data(), 0xff, y_.size());
  return fault;
}

OwnContext::OwnContext(CUdevice device) {
  // cuda.h renames it to versions that take other arguments.
  const auto create = driver_function<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2");
  check_cuda(create(&context_, 0, device), "create a context");
  check_cuda(driver().cuCtxPopCurrent(&context_), "leave the context");
}

OwnContext::~OwnContext() {
  warn_cuda(driver_function<CUresult(CUcontext)>("cuCtxDestroy_v2")(context_), "destroy a context");
}

CUcontext current_context() {
  CUcontext context = nullptr;
  check_cuda(driver().cuCtxGetCurrent(&context), "get the context");
  return context;
}

std::vector<LogEvent> Gpu::events(LogEvent::Kind kind) {
  const std::lock_guard lock(mutex_);
  std::vector<LogEvent> found = events_;
  std::erase_if(found, [&](const LogEvent& event) { return event.kind != kind; });
  return found;
}

void Gpu::check_run(Engine& engine, DType dtype, const Dims& shape) {
  const Softmax softmax(dtype, shape);
  engine.run(softmax.call());
  const std::string fault = softmax.fault();
  INFO(to_string(shape) << ": " << fault);
  CHECK(fault.empty());
}

std::vector<CallPattern> softmaxes(std::string_view shape) {
  return {{Call(Op::builtin("softmax")), DType::f32, parse_shape(shape)}};
}

}  // namespace rowjit::test
