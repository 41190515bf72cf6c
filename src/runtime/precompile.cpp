#include "runtime/precompile.hpp"

#include <algorithm>
#include <set>

#include "compile/nvrtc_file.hpp"
#include "runtime/pipeline.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"

namespace rowjit {

void precompile(const std::vector<CallPattern>& patterns, const std::vector<Target>& targets,
                CubinStore& store, const Progress& progress) {
  const DiskCache& cache = store.settings().required_cache();
  std::vector<CompileRequest> requests;
  for (const Target& target : targets) {
    const Planning planning = store.settings().planning_for(target);
    const std::vector<KernelSpec> specs = kernels_to_serve(patterns, planning);
    const std::size_t first = requests.size();
    requests.resize(first + specs.size());
    parallel_for(specs.size(), [&](std::size_t i) {
      requests[first + i] =
          compile_request(generate(specs[i].signature, specs[i].bucket, planning), target);
    });
  }
  // Two GPUs of one architecture share most kernels.
  std::set<std::pair<int, std::string>> seen;
  std::erase_if(requests, [&](const CompileRequest& request) {
    return !seen.emplace(request.arch, request.name).second;
  });
  parallel_for(
      requests.size(),
      [&](std::size_t i) {
        store.dump(requests[i]);
        store.ensure_stored(requests[i]);
      },
      progress);

  const auto lost = std::ranges::count_if(requests, [&](const CompileRequest& request) {
    return !cache.read(cache_key(request, nvrtc_file().build));
  });
  if (lost > 0) {
    fail_environment(
        "{} of the {} kernels were evicted again from a cache of at most {} bytes; raise "
        "ROWJIT_CACHE_MAX_BYTES",
        lost, requests.size(), cache.max_bytes());
  }
}

}  // namespace rowjit
