// A reduction of your own, written with the builder, and run in place.
#include <rowjit/rowjit.hpp>

#include "device_floats.hpp"

namespace {

rowjit::Op make_rms_norm() {
  rowjit::Builder builder;
  const rowjit::Value x = builder.input("x");
  builder.output("y", x * rsqrt(mean(x * x) + builder.param("eps", 1e-6)));
  return builder.build("rms");
}

}  // namespace

int main() try {
  const rowjit::Op rms = make_rms_norm();
  std::printf("%s", rms.text().c_str());
  const auto call_on = [&](void* data) {
    const rowjit::Tensor tensor{data, rowjit::DType::f32, {64, 768}};
    return rowjit::Call(rms).bind("x", tensor).bind("y", tensor).set("eps", 1e-5);
  };
  const std::vector<float> values = some_values(64 * 768);
  std::vector<float> reference = values;
  rowjit::interpret(call_on(reference.data()));
  if (!has_gpu()) return 0;

  rowjit::Engine engine;
  const DeviceFloats device(values);
  engine.run(call_on(device.data()));
  device.require(reference);
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
