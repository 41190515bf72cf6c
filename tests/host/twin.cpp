#include "host/twin.hpp"

#include <fmt/core.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "ir/philox.hpp"
#include "support/dtype.hpp"

namespace twin {
namespace {

constexpr std::uint32_t kLanes = 32;
// With a power of two, the tops of all stacks would compete for the same lines of the CPU's cache.
constexpr std::size_t kStackBytes = std::size_t{32} * 1024 + 448;
constexpr std::size_t kPackBytes = 16;
constexpr std::size_t kLineBytes = 128;

struct alignas(kLineBytes) Line {
  std::array<std::byte, kLineBytes> bytes;
};

// Where a fiber goes on. Only its start takes setcontext(), which costs a system call.
struct Place {
  std::jmp_buf registers;
  bool has_started = false;
};

struct Fiber {
  std::function<bool()> can_resume;
  bool is_done = false;
  bool may_touch_global = false;
  std::uint32_t cluster_arrivals = 0;
  bool has_seen_cluster = false;
  std::uint32_t shuffles = 0;
  std::uint32_t barriers = 0;
  // Two, as a lane may offer its next value before the others have read its last.
  std::array<std::uint64_t, 2> offered{};
  std::vector<std::pair<void*, const void*>> pending_copies;
};

struct Block {
  std::vector<Line> shared;
  std::uint32_t barrier_arrivals = 0;
  std::uint32_t running = 0;
  std::map<std::size_t, std::int64_t> bytes_awaited;  // By a mailbox's offset.

  std::byte* memory() { return reinterpret_cast<std::byte*>(shared.data()); }
};

bool contains(const std::byte* start, std::size_t size, const void* address, std::size_t bytes) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
  return offset <= size && bytes <= size - offset;
}

class Cluster final : public Hardware {
 public:
  explicit Cluster(const Launch& launch)
      : launch_(launch),
        size_(launch.threads * launch.cluster_blocks),
        stacks_(std::make_unique_for_overwrite<Stacks>(size_ * kStackBytes)),
        places_(size_) {
    blocks = launch.blocks;
  }

  void run(std::uint32_t first_block) {
    reset(first_block);
    // Always back to the first warp that can move, which keeps the warps as far apart as can be.
    for (std::uint32_t warp = 0; warp < size_ / kLanes;) {
      const std::uint32_t releases = releases_;
      run_warp(in_order(warp, size_ / kLanes));
      warp = releases == releases_ ? warp + 1 : 0;
    }
    if (!std::ranges::all_of(fibers_, &Fiber::is_done)) {
      throw Fault(fmt::format("block {}: deadlock", first_block));
    }
  }

  void check_access(const void* address, std::size_t bytes, std::size_t alignment,
                    bool is_write) override {
    if (reinterpret_cast<std::uintptr_t>(address) % alignment != 0) fail("misaligned access");
    if (contains(shared, launch_.shared_bytes, address, bytes)) return;
    for (Block& other : blocks_) {
      if (!contains(other.memory(), launch_.shared_bytes, address, bytes)) continue;
      if (!self().has_seen_cluster) fail("access to a block that may not have started");
      if (other.running == 0) fail("access to a block that has left");
      return;
    }
    const bool is_allowed = std::ranges::any_of(launch_.regions, [&](const Region& region) {
      return contains(region.data, region.bytes, address, bytes) &&
             (region.is_writable || !is_write);
    });
    if (!is_allowed) fail(is_write ? "write out of bounds" : "read out of bounds");
    if (!self().may_touch_global) fail("access before the previous kernel has finished");
  }

  std::uint64_t shuffle_xor(std::uint64_t value, int lane_mask) override {
    const std::uint32_t round = self().shuffles++;
    self().offered[round % 2] = value;
    const std::uint32_t warp = current_ / kLanes;
    ++shuffle_arrivals_[warp];
    wait_until([this, warp, round] { return shuffle_arrivals_[warp] >= (round + 1) * kLanes; });
    return fibers_[current_ ^ lane_mask].offered[round % 2];
  }

  std::uint32_t lanes_where(bool condition) override {
    const std::uint32_t round = self().shuffles;
    shuffle_xor(condition ? 1 : 0, 0);
    std::uint32_t lanes = 0;
    for (std::uint32_t lane = 0; lane < kLanes; ++lane)
      lanes |= fibers_[current_ / kLanes * kLanes + lane].offered[round % 2] << lane;
    return lanes;
  }

  void sync_block() override {
    const std::uint32_t rank = own_rank();
    const std::uint32_t wanted = ++self().barriers * launch_.threads;
    if (++own_block().barrier_arrivals == wanted) ++releases_;
    wait_until([this, rank, wanted] { return blocks_[rank].barrier_arrivals >= wanted; });
  }

  void start_pack_copy(void* to, const void* from) override {
    check_access(to, kPackBytes, kPackBytes, true);
    check_access(from, kPackBytes, kPackBytes, false);
    self().pending_copies.emplace_back(to, from);
  }

  void wait_for_pack_copies() override {
    for (const auto& [to, from] : self().pending_copies) std::memcpy(to, from, kPackBytes);
    self().pending_copies.clear();
  }

  void wait_for_previous_kernel() override { self().may_touch_global = true; }

  void cluster_arrive() override {
    ++self().cluster_arrivals;
    self().has_seen_cluster = false;
    if (++cluster_arrivals_ % size_ == 0) ++releases_;
  }

  void cluster_wait() override {
    wait_until([this] {
      return self().cluster_arrivals > 0 && cluster_arrivals_ >= size_ * self().cluster_arrivals;
    });
    self().has_seen_cluster = true;
  }

  void* counterpart_in_block(int rank, void* own) override {
    if (static_cast<std::size_t>(rank) >= blocks_.size()) fail("access to no block");
    return blocks_[rank].memory() + (static_cast<std::byte*>(own) - shared);
  }

  void open_mailbox(void* mailbox, std::uint32_t expected_bytes) override {
    if (!own_block().bytes_awaited.emplace(offset_of(mailbox), expected_bytes).second)
      fail("opening of a mailbox that is open");
  }

  void close_mailbox(void* mailbox) override {
    const auto open = own_block().bytes_awaited.extract(offset_of(mailbox));
    if (open.empty() || open.mapped() != 0) fail("closing of a mailbox that is not full");
  }

  void send_to_block(int rank, void* slot, std::uint64_t value, void* mailbox) override {
    if (static_cast<std::size_t>(rank) >= blocks_.size()) fail("message to no block");
    Block& receiver = blocks_[rank];
    const auto awaited = receiver.bytes_awaited.find(offset_of(mailbox));
    if (awaited == receiver.bytes_awaited.end() || !self().has_seen_cluster) {
      fail("message to a mailbox that may not be open");
    }
    if (receiver.running == 0 || awaited->second == 0) fail("message that no one waits for");
    std::memcpy(receiver.memory() + offset_of(slot), &value, sizeof value);
    awaited->second -= sizeof value;
    if (awaited->second == 0) ++releases_;
  }

  void wait_for_mailbox(void* mailbox) override {
    const auto awaited = own_block().bytes_awaited.find(offset_of(mailbox));
    if (awaited == own_block().bytes_awaited.end()) fail("wait on a mailbox that is not open");
    wait_until([awaited] { return awaited->second == 0; });
  }

 private:
  using Stacks = std::byte[];  // NOLINT(modernize-avoid-c-arrays): left uninitialised

  Fiber& self() { return fibers_[current_]; }
  [[nodiscard]] std::uint32_t own_rank() const { return current_ / launch_.threads; }
  Block& own_block() { return blocks_[own_rank()]; }

  [[nodiscard]] std::uint32_t in_order(std::uint32_t index, std::uint32_t count) const {
    return launch_.order == Order::forward ? index : count - 1 - index;
  }

  std::size_t offset_of(void* word) {
    if (!contains(shared, launch_.shared_bytes, word, 8)) fail("not in shared memory");
    return static_cast<std::byte*>(word) - shared;
  }

  void reset(std::uint32_t first_block) {
    first_block_ = first_block;
    cluster_arrivals_ = 0;
    shuffle_arrivals_.assign(size_ / kLanes, 0);
    Line garbage{};  // NaN in every floating-point type.
    garbage.bytes.fill(std::byte{0xff});
    blocks_.assign(launch_.cluster_blocks, {});
    for (Block& each : blocks_) {
      each.shared.assign(launch_.shared_bytes / kLineBytes + 1, garbage);
      each.running = launch_.threads;
    }
    fibers_.assign(size_, {});
    for (Fiber& fiber : fibers_) fiber.may_touch_global = !launch_.is_dependent;
  }

  // One fiber serves the same thread of every cluster of the launch.
  [[noreturn]] static void start_fiber() {
    for (Cluster& cluster = *active;; cluster.suspend()) {
      cluster.launch_.entry(&cluster, cluster.launch_.arguments);
      cluster.self().is_done = true;
      --cluster.own_block().running;
    }
  }

  void resume() {
    if (_setjmp(scheduler_.registers) != 0) return;
    if (std::exchange(places_[current_].has_started, true))
      _longjmp(places_[current_].registers, 1);
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {&stacks_[current_ * kStackBytes], 0, kStackBytes};
    makecontext(&context, start_fiber, 0);
    setcontext(&context);
  }

  void suspend() {
    if (_setjmp(places_[current_].registers) == 0) _longjmp(scheduler_.registers, 1);
  }

  void run_warp(std::uint32_t warp) {
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
        current_ = warp * kLanes + in_order(lane, kLanes);
        if (self().is_done || (self().can_resume && !self().can_resume())) continue;
        thread = current_ % launch_.threads;
        block = first_block_ + own_rank();
        shared = own_block().memory();
        active = this;
        resume();
        if (!fault_.empty()) throw Fault(fault_);
        has_moved = true;
      }
    }
  }

  void wait_until(std::function<bool()> condition) {
    if (condition()) return;
    self().can_resume = std::move(condition);
    suspend();
  }

  // The fiber is abandoned, and the scheduler throws.
  [[noreturn]] void fail(const char* what) override {
    fault_ = fmt::format("block {}, thread {}: {}", block, thread, what);
    _longjmp(scheduler_.registers, 1);
  }

  static inline thread_local Cluster* active = nullptr;

  const Launch& launch_;
  std::uint32_t size_;
  std::unique_ptr<Stacks> stacks_;
  std::vector<Place> places_;
  std::vector<Fiber> fibers_;
  std::vector<Block> blocks_;
  std::vector<std::uint32_t> shuffle_arrivals_;
  Place scheduler_{};
  std::uint32_t first_block_ = 0;
  std::uint32_t current_ = 0;
  std::uint32_t cluster_arrivals_ = 0;
  std::uint32_t releases_ = 0;  // Counts the events that may let other warps move.
  std::string fault_;
};

}  // namespace

float f16_to_float(std::uint16_t bits) {
  return static_cast<float>(rowjit::load_real(rowjit::DType::f16, &bits));
}

double normal_quantile(double p) { return rowjit::normal_quantile(p); }

std::uint32_t narrow_pair(bool to_bf16, float low, float high) {
  const rowjit::DType dtype = to_bf16 ? rowjit::DType::bf16 : rowjit::DType::f16;
  std::array<std::uint16_t, 2> pair{};
  rowjit::store_real(dtype, pair.data(), low);
  rowjit::store_real(dtype, &pair[1], high);
  return pair[0] | std::uint32_t{pair[1]} << 16;
}

void run(const Launch& launch) {
  if (launch.threads % kLanes != 0 || launch.blocks % launch.cluster_blocks != 0) {
    throw Fault("the launch has a part of a warp or of a cluster");
  }
  Cluster cluster(launch);
  const std::uint32_t clusters = launch.blocks / launch.cluster_blocks;
  for (std::uint32_t i = 0; i < clusters; ++i) {
    cluster.run((launch.order == Order::forward ? i : clusters - 1 - i) * launch.cluster_blocks);
  }
}

}  // namespace twin
