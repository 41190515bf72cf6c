// The problems on which a bucket's schedules are timed.
#pragma once

#include <array>
#include <vector>

#include "schedule/bucket.hpp"

namespace rowjit {

// The narrowest and the widest rows on which a bucket is timed.
std::array<std::int64_t, 2> edge_widths(const Signature& signature, const Bucket& bucket,
                                        const Target& target);

// The problem's program, dtypes and params, on about so many rows in the bucket's layout.
Problem probe_of(Problem problem, const Bucket& bucket, std::int64_t rows, std::int64_t width);

// Both ends of the bucket's widths, with the fewest rows of its class and with the most, or else
// with enough to be far larger than the L2 cache. The last are the widest.
std::vector<Problem> edge_probes(const Problem& model, const Bucket& bucket, const Target& target);

// Numbers of rows between those, from the most down, close together and at either edge in turn. A
// schedule's time jumps wherever its blocks need one more wave, and that is at other numbers for
// each schedule.
std::vector<Problem> row_ladder(const Problem& model, const Bucket& bucket, const Target& target);

}  // namespace rowjit
