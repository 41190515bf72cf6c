// The buckets whose kernels take a call while its own is missing.
#pragma once

#include <optional>
#include <vector>

#include "schedule/bucket.hpp"

namespace rowjit {

// Every width in every layout. Its kernel, the general one, is the last resort.
inline constexpr Bucket kGeneralBucket{0, Bucket::kNoEnd, Layout::scattered, false, false};

// A few wide buckets that have all contiguous rows among them, in any number.
std::vector<Bucket> wide_buckets(const Program& program, bool is_dense);

// The one of those that has the call, if its rows are contiguous.
std::optional<Bucket> wide_bucket_of(const Program& program, const CallForm& form);

// Every width, in a layout that has the call. For contiguous rows, its kernel compiles in half the
// time of the general one.
Bucket unbounded_bucket_of(const Program& program, const CallForm& form);

// Those that have the call, from the fastest to the general one.
std::vector<Bucket> stand_ins_of(const Program& program, const CallForm& form);

// The same for all the calls of a bucket.
std::vector<Bucket> stand_ins_of(const Program& program, const Bucket& bucket);

bool is_stand_in(const Program& program, const Bucket& bucket);
bool is_unbounded(const Program& program, const Bucket& bucket);

}  // namespace rowjit
