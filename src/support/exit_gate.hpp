// exit() destroys NVRTC's static objects, and a compile that goes on in the background would then
// crash. So exit() first waits for such work, and lets no more start.
#pragma once

#include <functional>

namespace rowjit {

// To be called early, and best on the main thread.
void arm_exit_gate();

// For an exit() on another thread: puts the gate before the handlers that NVRTC has added so far.
void renew_exit_gate();

// Runs the job, unless the process has begun to exit.
void run_before_exit(const std::function<void()>& job);

}  // namespace rowjit
