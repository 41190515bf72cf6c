// What a call runs while its own kernel is missing, and how that kernel then arrives.
#include <algorithm>

#include "runtime/kernel_cache.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {

void KernelCache::fail_missing(const KernelSpec& spec, const Gpu& gpu) const {
  const EngineSettings& settings = cubins_.settings();
  std::vector<std::string> operands;
  const Program& program = *spec.signature.program;
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    operands.push_back(
        fmt::format("{}: {}", program.operand_name(i), name_of(spec.signature.dtypes[i])));
  }
  if (const auto obstacle = settings.cache ? settings.cache->why_unreadable() : std::nullopt) {
    fail_environment("the JIT is off, and {} needs the cache {}, which cannot be read: {}",
                     quote(program.name), quote(settings.cache->directory().string()), *obstacle);
  }
  fail_environment(
      "the JIT is off, and {} has no {}kernel of {} ({}) for {} on {}; add it with rowjit "
      "precompile, under the same name and options",
      settings.cache ? "the cache " + quote(settings.cache->directory().string())
                     : "an engine with no cache",
      settings.batch_invariant ? "batch-invariant " : "", quote(program.name), join(operands, ", "),
      to_string(spec.bucket), gpu.planning.target.arch_name());
}

const LoadedKernel& KernelCache::with_jit_off(const Problem& problem, const KernelSpec& spec,
                                              Gpu& gpu) {
  if (const LoadedKernel* own = take_if_compiled(spec, gpu)) return *own;
  const LoadedKernel* stand_in =
      stand_in_for(spec.signature, stand_ins_of(problem.program(), form_of(problem)), gpu);
  if (stand_in == nullptr) fail_missing(spec, gpu);
  tell_of_stand_in(spec, gpu);
  cubins_.journal().general_call();
  return *stand_in;
}

const LoadedKernel& KernelCache::with_background(const Problem& problem, const KernelSpec& spec,
                                                 Gpu& gpu) {
  const Signature& signature = spec.signature;
  const std::vector<Bucket> stand_ins = stand_ins_of(problem.program(), form_of(problem));
  if (const LoadedKernel* own = if_chosen_and_compiled(spec, gpu)) return *own;

  // Choosing a schedule takes as long as a hundred calls. Where the disk has lacked a kernel
  // before, it is left to the background too.
  const LoadedKernel* stand_in = nullptr;
  if (std::ranges::any_of(stand_ins, [&](const Bucket& bucket) {
        const Slot* slot = state_of({signature, bucket}, gpu).slot;
        return slot != nullptr && slot->has_stood_in;
      })) {
    for (auto bucket = stand_ins.begin(); stand_in == nullptr; ++bucket)
      stand_in = if_chosen_and_compiled({signature, *bucket}, gpu);
  } else {
    if (const LoadedKernel* own = take_if_compiled(spec, gpu)) return *own;
    stand_in = stand_in_for(signature, stand_ins, gpu);
  }
  if (stand_in == nullptr) {
    const KernelSpec unbounded{signature, unbounded_bucket_of(problem.program(), form_of(problem))};
    if (!state_of(unbounded, gpu).is_queued) {
      compile_in_background(unbounded, gpu);
      return *wait_for(spec, gpu);
    }
    stand_in = wait_for(unbounded, gpu);
    slot_of(unbounded, gpu).has_stood_in = true;
  }
  look_in_background(spec, wide_bucket_of(problem.program(), form_of(problem)), gpu);
  cubins_.journal().general_call();
  return *stand_in;
}

const LoadedKernel* KernelCache::if_chosen_and_compiled(const KernelSpec& spec, Gpu& gpu) {
  return state_of(spec, gpu).slot != nullptr ? take_if_compiled(spec, gpu) : nullptr;
}

// Null if none is in memory or on disk.
const LoadedKernel* KernelCache::stand_in_for(const Signature& signature,
                                              const std::vector<Bucket>& buckets, Gpu& gpu) {
  if (!uses_stand_ins()) return nullptr;
  for (const Bucket& bucket : buckets) {
    const KernelSpec spec{signature, bucket};
    const bool asks_again = settings().jit == Jit::off && bucket == kGeneralBucket;
    if (const LoadedKernel* kernel =
            asks_again ? wait_for(spec, gpu) : take_if_compiled(spec, gpu)) {
      slot_of(spec, gpu).has_stood_in = true;
      return kernel;
    }
  }
  return nullptr;
}

void KernelCache::tell_of_stand_in(const KernelSpec& spec, const Gpu& gpu) {
  if (Slot& slot = slot_of(spec, gpu); !slot.has_had_stand_in.exchange(true))
    cubins_.journal().missed(kernel_name(spec.signature, spec.bucket, slot.schedule));
}

// For a call that a stand-in has taken. What the disk lacks is then compiled, the wide kernel
// first.
void KernelCache::look_in_background(const KernelSpec& spec, const std::optional<Bucket>& wide,
                                     Gpu& gpu) {
  if (state_of(spec, gpu).is_looked_for.exchange(true)) return;
  if (state_of(spec, gpu).slot != nullptr) tell_of_stand_in(spec, gpu);
  run_job(lookups_, spec, [this, wide, &gpu](const KernelSpec& own) {
    if (look_on_disk(own, gpu)) return;
    tell_of_stand_in(own, gpu);
    compile_in_background(own, gpu);
    if (wide && !look_on_disk({own.signature, *wide}, gpu))
      compile_in_background({own.signature, *wide}, gpu);
  });
}

// Whether the next call will find it.
bool KernelCache::look_on_disk(const KernelSpec& spec, const Gpu& gpu) {
  Slot& slot = slot_of(spec, gpu);
  const std::unique_lock lock = slot.lock_unless_compiling();
  if (!lock) return false;
  if (!slot.loaded && slot.cubin.empty() && !std::exchange(slot.has_asked_disk, true)) {
    const CompileRequest request = request_for(slot, spec, gpu);
    cubins_.dump(request);
    slot.cubin = cubins_.find(request).value_or("");
  }
  return slot.loaded || !slot.cubin.empty();
}

void KernelCache::compile_in_background(const KernelSpec& spec, const Gpu& gpu) {
  if (state_of(spec, gpu).is_queued.exchange(true)) return;
  run_job(background_, spec, [this, &gpu](const KernelSpec& own) {
    Slot& slot = slot_of(own, gpu);
    const std::lock_guard lock(slot.mutex);
    if (!slot.loaded && slot.cubin.empty()) get_cubin(slot, request_for(slot, own, gpu), true);
  });
}

// The caller's op and its context may be gone when a job runs. So the job gets a copy of the
// program, and leaves it to the next call to load what it has made.
void KernelCache::run_job(JobQueue& queue, const KernelSpec& spec,
                          std::function<void(const KernelSpec&)> job) {
  const auto program = std::make_shared<const Program>(*spec.signature.program);
  KernelSpec own = spec;
  own.signature.program = program.get();
  queue.add_first([this, program, own, job = std::move(job)] {
    try {
      job(own);
    } catch (const std::exception& error) {
      cubins_.journal().warn(
          "background", fmt::format("a stand-in goes on in place of {} for {}: {}",
                                    quote(program->name), to_string(own.bucket), error.what()));
    }
  });
}

}  // namespace rowjit
