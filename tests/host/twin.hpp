// Runs generated kernels on the CPU. Each thread of a cluster is a fiber; a warp runs as far as it
// can before the next one starts, in forward or in reverse order, so that a missing barrier lets
// one warp see what another has not yet written. Every access is checked for bounds and alignment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

namespace twin {

// What twin_intrinsics.hpp calls in place of the hardware.
struct Hardware {
  std::uint32_t thread = 0;
  std::uint32_t block = 0;
  std::uint32_t blocks = 0;
  std::byte* shared = nullptr;

  virtual void check_access(const void* address, std::size_t bytes, std::size_t alignment,
                            bool is_write) = 0;
  virtual std::uint64_t shuffle_xor(std::uint64_t value, int lane_mask) = 0;
  virtual std::uint32_t lanes_where(bool condition) = 0;
  virtual void sync_block() = 0;
  virtual void start_pack_copy(void* to, const void* from) = 0;
  virtual void wait_for_pack_copies() = 0;
  virtual void wait_for_previous_kernel() = 0;
  virtual void cluster_arrive() = 0;
  virtual void cluster_wait() = 0;
  virtual void* counterpart_in_block(int rank, void* own) = 0;
  virtual void open_mailbox(void* mailbox, std::uint32_t expected_bytes) = 0;
  virtual void close_mailbox(void* mailbox) = 0;
  virtual void send_to_block(int rank, void* slot, std::uint64_t value, void* mailbox) = 0;
  virtual void wait_for_mailbox(void* mailbox) = 0;

  [[noreturn]] virtual void fail(const char* what) = 0;

  virtual ~Hardware() = default;
};

// A kernel behind one signature. The arguments are as cuLaunchKernel takes them.
using Entry = void (*)(Hardware* hardware, void** arguments);

struct Region {
  const std::byte* data = nullptr;
  std::size_t bytes = 0;
  bool is_writable = false;
};

enum class Order { forward, reverse };

struct Launch {
  Entry entry = nullptr;
  void** arguments = nullptr;
  std::uint32_t blocks = 0;
  std::uint32_t threads = 0;
  std::uint32_t cluster_blocks = 1;
  std::size_t shared_bytes = 0;
  bool is_dependent = false;
  Order order = Order::forward;
  std::vector<Region> regions;  // The global memory that the kernel may touch.
};

// Something that would be a fault, a hang or a race on a GPU.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void run(const Launch& launch);

// Kernels find these among the test program's exported symbols.
float f16_to_float(std::uint16_t bits);
double normal_quantile(double p);
std::uint32_t narrow_pair(bool to_bf16, float low, float high);

}  // namespace twin
