// An engine's kernels in memory, and what happens when a call's own is not there.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "driver/context.hpp"
#include "runtime/ahead.hpp"
#include "runtime/cubin_store.hpp"
#include "runtime/loaded_kernel.hpp"
#include "runtime/pipeline.hpp"
#include "support/job_queue.hpp"
#include "support/once_map.hpp"

namespace rowjit {

// Each function needs the context that it is given to be current.
class KernelCache {
 public:
  explicit KernelCache(const EngineOptions& options);

  const Planning& planning(const ContextScope& context) { return gpu(context).planning; }

  // When the kernel is in memory, this takes no lock and allocates nothing.
  const LoadedKernel& kernel_for(const Problem& problem, const ContextScope& context,
                                 CUstream stream);

  // Waits until the problem can run with no compile, and loads its kernel into the context.
  void prepare(const Problem& problem, const ContextScope& context, CUstream stream,
               bool uses_pool);

  // The same for one kernel. With the JIT off, it is an error only if nothing can stand in for it.
  void prepare(const KernelSpec& spec, const ContextScope& context, CUstream stream,
               bool uses_pool);

  // Enough for any kernel that may take the problem, now or later.
  std::size_t workspace_bytes(const Problem& problem, const ContextScope& context);

  // By a forked child, which lacks the threads that the destructor would wait for.
  [[nodiscard]] bool is_inherited() const;

  [[nodiscard]] bool uses_stand_ins() const {
    return settings().jit != Jit::on && !settings().batch_invariant;
  }

  [[nodiscard]] EngineCounters counters() const { return cubins_.counters(); }

 private:
  struct Gpu {
    Gpu(CUdevice handle, KernelCache& cache);

    Device device;
    Planning planning;
    Ahead ahead;
  };

  // The program, the dtypes, the bucket and the device, packed for a quick comparison.
  struct Key {
    std::array<std::uint64_t, 11> words;

    bool operator==(const Key& other) const {
      std::uint64_t difference = 0;
      for (std::size_t i = 0; i < words.size(); ++i) difference |= words[i] ^ other.words[i];
      return difference == 0;
    }
  };

  struct HashKey {
    std::size_t operator()(const Key& key) const;
  };

  // One kernel, which the buckets that choose its schedule share.
  struct Slot {
    // Whoever only reads or loads the kernel will soon be done, and is waited for.
    std::unique_lock<std::mutex> lock_unless_compiling();

    std::atomic<const LoadedKernel*> ready = nullptr;
    std::atomic<bool> has_had_stand_in = false;
    std::atomic<bool> has_stood_in = false;
    std::atomic<bool> is_compiling = false;
    std::mutex mutex;  // For the rest. It is held during a compile.
    std::unique_ptr<LoadedKernel> loaded;
    Schedule schedule;
    std::optional<Kernel> kernel;  // Once it has been looked for, and until it is loaded.
    bool has_asked_disk = false;
    std::string cubin;  // From the background.
  };

  struct BucketState {
    std::atomic<Slot*> slot = nullptr;  // Null until its schedule has been chosen.
    std::atomic<bool> is_looked_for = false;
    std::atomic<bool> is_queued = false;  // For a compile.
  };

  using SlotKey = std::tuple<CUdevice, Digest, std::array<DType, kMaxOperands>, Bucket, Schedule>;

  [[nodiscard]] const EngineSettings& settings() const { return cubins_.settings(); }
  Gpu& gpu(const ContextScope& context);
  BucketState& state_of(const KernelSpec& spec, const Gpu& gpu);
  Slot& slot_of(const KernelSpec& spec, const Gpu& gpu);
  Slot& choose_slot(const KernelSpec& spec, const Gpu& gpu);
  const LoadedKernel& on_miss(const Problem& problem, const KernelSpec& spec, Gpu& gpu,
                              CUstream stream);
  [[noreturn]] void fail_missing(const KernelSpec& spec, const Gpu& gpu) const;
  const LoadedKernel& with_jit_off(const Problem& problem, const KernelSpec& spec, Gpu& gpu);
  const LoadedKernel& with_background(const Problem& problem, const KernelSpec& spec, Gpu& gpu);
  const LoadedKernel* if_chosen_and_compiled(const KernelSpec& spec, Gpu& gpu);
  const LoadedKernel* stand_in_for(const Signature& signature, const std::vector<Bucket>& buckets,
                                   Gpu& gpu);
  void tell_of_stand_in(const KernelSpec& spec, const Gpu& gpu);
  const LoadedKernel* wait_for(const KernelSpec& spec, Gpu& gpu, bool is_among_many = false);
  const LoadedKernel* take_if_compiled(const KernelSpec& spec, Gpu& gpu);
  static CompileRequest request_for(Slot& slot, const KernelSpec& spec, const Gpu& gpu);
  void load_from_disk(Slot& slot, const CompileRequest& request, Gpu& gpu);
  static void load(Slot& slot, const std::string& cubin, Gpu& gpu);
  void get_cubin(Slot& slot, const CompileRequest& request, bool is_among_many);
  void look_in_background(const KernelSpec& spec, const std::optional<Bucket>& wide, Gpu& gpu);
  bool look_on_disk(const KernelSpec& spec, const Gpu& gpu);
  void compile_in_background(const KernelSpec& spec, const Gpu& gpu);
  void run_job(JobQueue& queue, const KernelSpec& spec, std::function<void(const KernelSpec&)> job);
  void fetch_ahead(const KernelSpec& spec, const Gpu& gpu);

  CubinStore cubins_;
  std::atomic<pid_t> process_of_threads_ = 0;
  OnceMap<CUdevice, Gpu> gpus_;
  GrowingMap<Key, BucketState, 4096, HashKey> buckets_;
  std::mutex slots_mutex_;
  std::map<SlotKey, Slot> slots_;

  // Last, as their jobs use the members above. A look at the disk must not wait behind compiles.
  JobQueue background_;
  JobQueue lookups_{1};
};

}  // namespace rowjit
