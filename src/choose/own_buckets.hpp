// Buckets whose edges a tuning record or a workload has set.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "schedule/bucket.hpp"

namespace rowjit {

class OwnBuckets {
 public:
  // It takes the calls of its widths and class from those added earlier.
  void add(const Signature& signature, const Bucket& bucket);

  // The one that takes a call, which is given as a bucket of one width.
  [[nodiscard]] std::optional<Bucket> bucket_of(const Signature& signature,
                                                const Bucket& call) const;

  // Whether any of them would share calls with this one.
  [[nodiscard]] bool overlaps(const Signature& signature, const Bucket& bucket) const;

  // The last width, from `width` on, before an edge of any of them.
  [[nodiscard]] std::int64_t next_edge(std::int64_t width) const;

 private:
  using Class = std::tuple<Digest, std::array<DType, kMaxOperands>, Layout, bool, bool>;

  // Widths that a bucket has not lost to a later one.
  struct Run {
    std::int64_t first_width = 0;
    Bucket bucket;
    std::size_t order = 0;
  };

  static Class class_of(const Digest& program, const Signature& signature, const Bucket& bucket) {
    return {program, signature.dtypes, bucket.layout, bucket.few_rows, bucket.is_dense};
  }

  // The narrowest widths that a bucket has of these calls.
  [[nodiscard]] const Run* first_run(const Digest& program, const Signature& signature,
                                     const Bucket& calls) const;

  // Under both the digest and the outline of their program; see TuningRecord::serves.
  std::map<Class, std::map<std::int64_t, Run>> runs_;  // By their last widths.
  std::set<std::int64_t> edges_;
  std::size_t count_ = 0;
};

}  // namespace rowjit
