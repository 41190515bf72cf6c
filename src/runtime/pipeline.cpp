#include "runtime/pipeline.hpp"

#include <map>
#include <set>

#include "codegen/templates.hpp"
#include "lower/lower.hpp"
#include "ops/check.hpp"
#include "ops/random.hpp"
#include "reference/interpreter.hpp"
#include "rowjit/engine.hpp"
#include "runtime/reachable.hpp"

namespace rowjit {

Signature signature_of(const CallPattern& pattern) {
  return check_shapes(pattern.at(smallest(make_shape(pattern.shape)))).signature;
}

Kernel generate(const Problem& problem, const Planning& planning) {
  return generate(problem.signature, planning.bucket_of(problem), planning);
}

Kernel generate(const Signature& signature, const Bucket& bucket, const Planning& planning) {
  const ScheduleChoice choice = planning.choose(signature, bucket);
  Kernel kernel = generate(signature, bucket, choice.schedule);
  kernel.record = choice.record;
  return kernel;
}

Kernel generate(const Signature& signature, const Bucket& bucket, const Schedule& schedule) {
  return print_kernel(signature, lower(signature, bucket, schedule));
}

std::vector<Kernel> generate_all(const CallPattern& pattern, const Planning& planning) {
  const Signature signature = signature_of(pattern);
  std::vector<Kernel> kernels;
  std::map<std::string, std::size_t> places;
  for (const Bucket& bucket : reachable_buckets(pattern, planning)) {
    Kernel kernel = generate(signature, bucket, planning);
    const auto [place, is_new] = places.try_emplace(kernel.name, kernels.size());
    if (is_new) {
      kernels.push_back(std::move(kernel));
    } else {
      kernels[place->second].other_buckets.push_back(bucket);
    }
  }
  return kernels;
}

std::vector<KernelSpec> kernels_to_serve(const std::vector<CallPattern>& given,
                                         const Planning& planning, bool with_wide_buckets) {
  std::vector<CallPattern> patterns = given;
  for (const CallPattern& pattern : given)
    std::ranges::move(advancing_patterns(pattern), std::back_inserter(patterns));
  std::vector<KernelSpec> specs;
  std::set<std::string> seen;
  const auto add = [&](const Signature& signature, const Bucket& bucket) {
    std::string key = to_hex(signature.program->named_digest) + to_string(bucket);
    for (const DType dtype : signature.dtypes) key += name_of(dtype);
    if (seen.insert(key).second) specs.push_back({signature, bucket});
  };
  for (const CallPattern& pattern : patterns) {
    if (!planning.batch_invariant) add(signature_of(pattern), kGeneralBucket);
  }
  for (const CallPattern& pattern : patterns) {
    const Signature signature = signature_of(pattern);
    std::set<bool> densities;
    for (const Bucket& bucket : reachable_buckets(pattern, planning)) {
      add(signature, bucket);
      if (bucket.layout <= Layout::contiguous) densities.insert(bucket.is_dense);
    }
    if (!with_wide_buckets || planning.batch_invariant) continue;
    for (const bool is_dense : densities) {
      for (const Bucket& bucket : wide_buckets(*signature.program, is_dense))
        add(signature, bucket);
    }
  }
  return specs;
}

CompileRequest compile_request(const Kernel& kernel, const Target& target) {
  static const auto* const templates = new Headers{digest_of_templates(), inline_templates};
  return {
      .name = kernel.name, .source = kernel.generated, .arch = target.arch, .headers = templates};
}

std::string kernel_source(const Call& call, std::string_view arch) {
  return generate(check_shapes(call), target_named(arch)).source();
}

void interpret(const Call& call) { interpret(check(call)); }

}  // namespace rowjit
