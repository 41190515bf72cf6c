#include "driver/stream.hpp"

namespace rowjit {

OwnedStream make_stream() {
  CUstream stream = nullptr;
  check_cuda(driver().cuStreamCreate(&stream, CU_STREAM_DEFAULT), "create a stream");
  return OwnedStream(stream);
}

CapturedGraph::CapturedGraph(CUstream stream, const std::function<void()>& enqueue)
    : stream_(stream) {
  using Graph = Owned<CUgraph, &DriverApi::cuGraphDestroy>;
  const DriverApi& api = driver();
  check_cuda(api.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), "capture a graph");
  CUgraph captured = nullptr;
  try {
    enqueue();
  } catch (...) {
    warn_cuda(api.cuStreamEndCapture(stream, &captured), "end a failed capture");
    const Graph discarded(captured);
    throw;
  }
  check_cuda(api.cuStreamEndCapture(stream, &captured), "capture a graph");
  const Graph graph(captured);
  CUgraphExec executable = nullptr;
  check_cuda(api.cuGraphInstantiate(&executable, captured, 0), "instantiate a graph");
  executable_.reset(executable);
}

void CapturedGraph::replay() const {
  check_cuda(driver().cuGraphLaunch(executable_.get(), stream_), "launch a graph");
}

double CapturedGraph::replay_seconds() const {
  const DriverApi& api = driver();
  replay();
  check_cuda(api.cuEventRecord(start_.get(), stream_), "record an event");
  replay();
  check_cuda(api.cuEventRecord(stop_.get(), stream_), "record an event");
  check_cuda(api.cuStreamSynchronize(stream_), "finish the work on the GPU");
  float milliseconds = 0;
  check_cuda(api.elapsed_milliseconds(&milliseconds, start_.get(), stop_.get()), "time a graph");
  return milliseconds / 1e3;
}

CapturedGraph::Event CapturedGraph::make_event() {
  CUevent event = nullptr;
  check_cuda(driver().cuEventCreate(&event, CU_EVENT_DEFAULT), "create an event");
  return Event(event);
}

}  // namespace rowjit
