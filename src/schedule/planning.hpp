// Everything but the call itself that decides which kernel a call gets.
#pragma once

#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

// Every width in every layout. Its kernel, the general one, stands in for those that are missing.
inline constexpr Bucket kGeneralBucket{0, Bucket::kNoEnd, Layout::strided, false, false};

struct Planning {
  Planning(const Target& gpu) : target(gpu) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] Bucket bucket_of(const Signature& signature, const CallForm& form) const;
  [[nodiscard]] Bucket bucket_of(const Problem& problem) const {
    return bucket_of(problem.signature, form_of(problem));
  }

  [[nodiscard]] Schedule schedule_of(const Signature& signature, const Bucket& bucket) const;

  Target target;
  bool batch_invariant = false;
};

}  // namespace rowjit
