#include "runtime/kernel_cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <thread>

#include "lower/launching.hpp"
#include "lower/lower.hpp"
#include "support/error.hpp"
#include "support/exit_gate.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

// The caller needs a core too.
std::size_t background_threads(const CubinStore& cubins) {
  return std::clamp<std::size_t>(cubins.settings().own_cores - 1, 1,
                                 cubins.most_compiles_at_once());
}

// NVRTC adds exit handlers until it has compiled one real kernel, and the gate must come after
// them.
void start_compiler() {
  const CallPattern pattern{Call(Op::parse("input x\noutput y = sum(exp(x - max(x)))")),
                            DType::bf16, parse_shape("1,4097")};
  const Target target = target_named("sm_80");
  compile(compile_request(generate_all(pattern, target).front(), target));
  renew_exit_gate();
}

}  // namespace

std::size_t KernelCache::HashKey::operator()(const Key& key) const {
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;
  const auto& words = key.words;
  return (((words[0] + words[2]) * kMixer + words[4] + words[7]) * kMixer + words[6]) * kMixer >>
         52;
}

KernelCache::KernelCache(const EngineOptions& options)
    : cubins_(options), background_(background_threads(cubins_)) {
  if (settings().jit == Jit::background) start_compiler();
}

KernelCache::Gpu::Gpu(CUdevice handle, KernelCache& cache)
    : device(handle),
      planning(cache.cubins_.planning_for(device.named_target())),
      ahead(planning, cache.background_,
            [this, &cache](const KernelSpec& spec) { cache.fetch_ahead(spec, *this); }) {}

const LoadedKernel& KernelCache::kernel_for(const Problem& problem, const ContextScope& context,
                                            CUstream stream) {
  Gpu& own = gpu(context);
  const KernelSpec spec{problem.signature, own.planning.bucket_of(problem)};
  if (const Slot* slot = state_of(spec, own).slot.load(std::memory_order_acquire)) {
    if (const LoadedKernel* kernel = slot->ready.load(std::memory_order_acquire)) {
      cubins_.journal().hit();
      return *kernel;
    }
  }
  return on_miss(problem, spec, own, stream);
}

void KernelCache::prepare(const Problem& problem, const ContextScope& context, CUstream stream,
                          bool uses_pool) {
  if (settings().jit == Jit::background)
    prepare(KernelSpec{problem.signature, kGeneralBucket}, context, stream, uses_pool);
  prepare(KernelSpec{problem.signature, planning(context).bucket_of(problem)}, context, stream,
          uses_pool);
}

void KernelCache::prepare(const KernelSpec& spec, const ContextScope& context, CUstream stream,
                          bool uses_pool) {
  const LoadedKernel* kernel = wait_for(spec, gpu(context), /*is_among_many=*/true);
  if (kernel == nullptr) {
    kernel = stand_in_for(spec.signature, stand_ins_of(*spec.signature.program, spec.bucket),
                          gpu(context));
    if (kernel == nullptr) fail_missing(spec, gpu(context));
    if (is_stand_in(*spec.signature.program, spec.bucket)) return;
    const std::string& name = spec.signature.program->name;
    cubins_.journal().warn(
        "missing " + name,
        fmt::format(
            "the JIT is off, and the cache lacks kernels of {}, such as that for {}; stand-ins "
            "will take their calls",
            quote(name), to_string(spec.bucket)));
  }
  kernel->warm_up(stream, uses_pool);
}

bool KernelCache::is_inherited() const {
  return process_of_threads_ != 0 && process_of_threads_ != getpid();
}

std::size_t KernelCache::workspace_bytes(const Problem& problem, const ContextScope& context) {
  const Gpu& own = gpu(context);
  const auto needed_by = [&](const Bucket& bucket) {
    const Slot& slot = slot_of({problem.signature, bucket}, own);
    if (const LoadedKernel* kernel = slot.ready) return kernel->workspace_bytes(problem);
    const Target& target = own.planning.target;
    return Geometry(lower(problem.signature, bucket, slot.schedule), problem,
                    target.most_resident_blocks(slot.schedule.threads()), target)
        .workspace_bytes();
  };
  const Bucket bucket = own.planning.bucket_of(problem);
  std::size_t most = needed_by(bucket);
  if (!uses_stand_ins() || slot_of({problem.signature, bucket}, own).ready != nullptr) return most;
  for (const Bucket& stand_in : stand_ins_of(problem.program(), form_of(problem)))
    most = std::max(most, needed_by(stand_in));
  return most;
}

KernelCache::Gpu& KernelCache::gpu(const ContextScope& context) {
  return gpus_.get(context.device(), [&] {
    process_of_threads_ = getpid();
    return std::make_unique<Gpu>(context.device(), *this);
  });
}

KernelCache::BucketState& KernelCache::state_of(const KernelSpec& spec, const Gpu& gpu) {
  const Digest& program = spec.signature.program->named_digest;
  const auto dtypes = std::bit_cast<std::array<std::uint64_t, 4>>(spec.signature.dtypes);
  const auto& [first, last, layout, few_rows, is_dense, ordered_as, arrangement, volume, rows] =
      spec.bucket;
  const auto word = [](auto value) { return static_cast<std::uint64_t>(value); };
  const std::uint64_t rest = word(gpu.device.handle()) << 32 | word(arrangement) << 28 |
                             word(volume) << 24 | (ordered_as ? word(*ordered_as) + 1 : 0) << 16 |
                             word(layout) << 8 | word(few_rows) << 1 | word(is_dense);
  return buckets_[{{program.low, program.high, dtypes[0], dtypes[1], dtypes[2], dtypes[3],
                    word(first), word(last), rest, word(rows.first), word(rows.last)}}];
}

KernelCache::Slot& KernelCache::slot_of(const KernelSpec& spec, const Gpu& gpu) {
  std::atomic<Slot*>& slot = state_of(spec, gpu).slot;
  if (Slot* known = slot.load(std::memory_order_acquire)) return *known;
  return *(slot = &choose_slot(spec, gpu));
}

KernelCache::Slot& KernelCache::choose_slot(const KernelSpec& spec, const Gpu& gpu) {
  const Schedule schedule = gpu.planning.choose(spec.signature, spec.bucket).schedule;
  const std::lock_guard lock(slots_mutex_);
  const auto [place, is_new] =
      slots_.try_emplace({gpu.device.handle(), spec.signature.program->named_digest,
                          spec.signature.dtypes, spec.bucket.without_size(), schedule});
  if (is_new) place->second.schedule = schedule;
  return place->second;
}

const LoadedKernel& KernelCache::on_miss(const Problem& problem, const KernelSpec& spec, Gpu& gpu,
                                         CUstream stream) {
  // A graph would keep a stand-in for good, so a capture waits for the better kernel.
  if (settings().jit == Jit::background && !is_capturing(stream))
    return with_background(problem, spec, gpu);
  if (const LoadedKernel* shared = slot_of(spec, gpu).ready) {
    cubins_.journal().hit();
    return *shared;
  }
  if (settings().jit == Jit::off) return with_jit_off(problem, spec, gpu);
  if (settings().compiles_ahead && settings().jit == Jit::on)
    gpu.ahead.missed(problem, spec.bucket, cubins_.journal().calls_with_miss());
  return *wait_for(spec, gpu);
}

std::unique_lock<std::mutex> KernelCache::Slot::lock_unless_compiling() {
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock() && !is_compiling)
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  return lock;
}

// Null only where the JIT is off.
const LoadedKernel* KernelCache::wait_for(const KernelSpec& spec, Gpu& gpu, bool is_among_many) {
  Slot& slot = slot_of(spec, gpu);
  if (const LoadedKernel* kernel = slot.ready) return kernel;
  const std::lock_guard lock(slot.mutex);
  if (slot.loaded) return slot.ready;
  const CompileRequest request = request_for(slot, spec, gpu);
  cubins_.dump(request);
  if (settings().jit == Jit::off) {
    load_from_disk(slot, request, gpu);
    return slot.ready;
  }
  if (slot.cubin.empty()) get_cubin(slot, request, is_among_many);
  load(slot, slot.cubin, gpu);
  return slot.ready;
}

// The disk is asked once. After that only the background, or prepare(), can fill the slot.
const LoadedKernel* KernelCache::take_if_compiled(const KernelSpec& spec, Gpu& gpu) {
  Slot& slot = slot_of(spec, gpu);
  if (const LoadedKernel* kernel = slot.ready) return kernel;
  const std::unique_lock lock = slot.lock_unless_compiling();
  if (!lock || slot.loaded) return slot.ready;
  if (!slot.cubin.empty()) load(slot, slot.cubin, gpu);
  if (slot.loaded || std::exchange(slot.has_asked_disk, true)) return slot.ready;
  const CompileRequest request = request_for(slot, spec, gpu);
  cubins_.dump(request);
  load_from_disk(slot, request, gpu);
  return slot.ready;
}

CompileRequest KernelCache::request_for(Slot& slot, const KernelSpec& spec, const Gpu& gpu) {
  if (!slot.kernel) slot.kernel = generate(spec.signature, spec.bucket, slot.schedule);
  return compile_request(*slot.kernel, gpu.planning.target);
}

void KernelCache::load_from_disk(Slot& slot, const CompileRequest& request, Gpu& gpu) {
  if (settings().jit != Jit::off) {
    if (const std::optional<std::string> cubin = cubins_.find(request)) load(slot, *cubin, gpu);
    return;
  }
  cubins_.find_any(request, [&](const std::string& cubin) {
    try {
      load(slot, cubin, gpu);
    } catch (const Error& error) {
      cubins_.journal().warn(
          "load", fmt::format("a cached {} is of no use: {}", request.name, error.what()));
    }
    return slot.loaded != nullptr;
  });
}

void KernelCache::load(Slot& slot, const std::string& cubin, Gpu& gpu) {
  const RelaxedCaptureScope relaxed;
  slot.loaded = std::make_unique<LoadedKernel>(slot.kernel.value(), cubin, gpu.device);
  slot.kernel.reset();
  slot.cubin = std::string();
  slot.ready = slot.loaded.get();
}

void KernelCache::get_cubin(Slot& slot, const CompileRequest& request, bool is_among_many) {
  slot.cubin = cubins_.find(request).value_or("");
  if (!slot.cubin.empty()) return;
  slot.is_compiling = true;
  const auto end = [](Slot* own) { own->is_compiling = false; };
  const std::unique_ptr<Slot, decltype(end)> compiling(&slot, end);
  slot.cubin = is_among_many ? cubins_.get_among_many(request) : cubins_.get(request);
}

// What another rank is compiling will be on the disk, so this one goes on to the next kernel.
void KernelCache::fetch_ahead(const KernelSpec& spec, const Gpu& gpu) {
  try {
    Slot& slot = slot_of(spec, gpu);
    const std::unique_lock lock(slot.mutex, std::try_to_lock);
    if (!lock || slot.loaded || !slot.cubin.empty()) return;
    const CompileRequest request = request_for(slot, spec, gpu);
    if (!cubins_.is_claimed(request)) get_cubin(slot, request, true);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a call would get the error
  }
}

}  // namespace rowjit
