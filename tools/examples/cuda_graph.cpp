// A first call, captured in a CUDA graph. Its row is so long that it needs a workspace.
#include <rowjit/rowjit.hpp>

#include "device_floats.hpp"

int main() try {
  constexpr std::int64_t kWidth = 1000000;
  std::vector<float> logits = some_values(kWidth);
  std::vector<float> reference(1);
  rowjit::Call call(rowjit::Op::builtin("logsumexp"));
  call.bind("x", {logits.data(), rowjit::DType::f32, {kWidth}});
  rowjit::interpret(call.bind("y", {reference.data(), rowjit::DType::f32, {}}));
  if (!has_gpu()) return 0;

  rowjit::Engine engine;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  const DeviceFloats x(logits);
  const DeviceFloats y({0});
  call.bind("x", {x.data(), rowjit::DType::f32, {kWidth}});
  call.bind("y", {y.data(), rowjit::DType::f32, {}});

  // Without a workspace of ours the graph would get nodes that allocate and free one.
  const std::size_t bytes = engine.workspace_bytes(call, stream);
  const DeviceFloats workspace(std::vector<float>(bytes / sizeof(float)));
  call.use_workspace(workspace.data(), bytes);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  engine.run(call, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphLaunch(executable, stream));
  y.require(reference);

  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
