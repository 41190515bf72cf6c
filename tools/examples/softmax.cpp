// A server's way: prepare every shape at start-up, and then run with no compile.
#include <rowjit/rowjit.hpp>

#include "device_floats.hpp"

int main() try {
  const rowjit::Op softmax = rowjit::Op::builtin("softmax");
  const rowjit::Dims shape{8, 50257};
  const auto call_on = [&](void* x, void* y) {
    return rowjit::Call(softmax)
        .bind("x", {x, rowjit::DType::f32, shape})
        .bind("y", {y, rowjit::DType::f32, shape});
  };
  std::vector<float> logits = some_values(shape[0] * shape[1]);
  std::vector<float> reference(logits.size());
  rowjit::interpret(call_on(logits.data(), reference.data()));
  if (!has_gpu()) return 0;

  rowjit::Engine engine;
  engine.prepare(
      {{rowjit::Call(softmax), rowjit::DType::f32, rowjit::parse_shape("B=1..256,50257")}});

  const DeviceFloats x(logits);
  const DeviceFloats y(logits);
  engine.run(call_on(x.data(), y.data()));
  y.require(reference);
  return engine.counters().hits == 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
