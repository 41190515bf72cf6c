#include "choose/own_buckets.hpp"

namespace rowjit {

void OwnBuckets::add(const Signature& signature, const Bucket& bucket) {
  const auto [first, last] = std::pair(bucket.first_width, bucket.last_width);
  edges_.insert({first - 1, last});
  ++count_;
  for (const Digest& program : {signature.program->digest, signature.program->outline}) {
    auto& runs = runs_[class_of(program, signature, bucket)];
    auto run = runs.lower_bound(first);
    if (run != runs.end() && run->second.first_width < first) runs[first - 1] = run->second;
    run = runs.erase(run, runs.upper_bound(last));
    if (run != runs.end() && run->second.first_width <= last) run->second.first_width = last + 1;
    runs[last] = {first, bucket, count_};
  }
}

const OwnBuckets::Run* OwnBuckets::first_run(const Digest& program, const Signature& signature,
                                             const Bucket& calls) const {
  const auto runs = runs_.find(class_of(program, signature, calls));
  if (runs == runs_.end()) return nullptr;
  const auto run = runs->second.lower_bound(calls.first_width);
  return run != runs->second.end() && run->second.first_width <= calls.last_width ? &run->second
                                                                                  : nullptr;
}

std::optional<Bucket> OwnBuckets::bucket_of(const Signature& signature, const Bucket& call) const {
  if (runs_.empty()) return std::nullopt;
  const Program& program = *signature.program;
  const Run* run = first_run(program.digest, signature, call);
  if (const Run* other = program.is_builtin ? first_run(program.outline, signature, call) : nullptr;
      other != nullptr && (run == nullptr || run->order < other->order))
    run = other;
  return run != nullptr ? std::optional(run->bucket) : std::nullopt;
}

bool OwnBuckets::overlaps(const Signature& signature, const Bucket& bucket) const {
  return first_run(signature.program->digest, signature, bucket) != nullptr ||
         first_run(signature.program->outline, signature, bucket) != nullptr;
}

std::int64_t OwnBuckets::next_edge(std::int64_t width) const {
  const auto edge = edges_.lower_bound(width);
  return edge != edges_.end() ? *edge : Bucket::kNoEnd;
}

}  // namespace rowjit
