// Streams and graphs of our own. They need a current context.
#pragma once

#include <functional>

#include "driver/handle.hpp"

namespace rowjit {

using OwnedStream = Owned<CUstream, &DriverApi::cuStreamDestroy>;

OwnedStream make_stream();

class CapturedGraph {
 public:
  // Records what `enqueue` puts on the stream.
  CapturedGraph(CUstream stream, const std::function<void()>& enqueue);

  void replay() const;

  // The GPU's time for one replay, between two events. Another replay goes first, to warm up and
  // to keep the GPU busy while the host enqueues the timed one.
  [[nodiscard]] double replay_seconds() const;

 private:
  using Event = Owned<CUevent, &DriverApi::cuEventDestroy>;

  static Event make_event();

  CUstream stream_;
  Owned<CUgraphExec, &DriverApi::cuGraphExecDestroy> executable_;
  Event start_ = make_event();
  Event stop_ = make_event();
};

}  // namespace rowjit
