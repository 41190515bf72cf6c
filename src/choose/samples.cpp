#include "choose/samples.hpp"

#include <algorithm>
#include <cmath>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr int kSamples = 4;

// Beyond these multiples of the L2 cache, and of a bucket's first width, nothing changes.
constexpr std::int64_t kLargestInCaches = 10;
constexpr std::int64_t kWidestInFirsts = 16;

// A bucket's smallest calls are this much smaller than its largest, or hardly differ from those.
constexpr std::int64_t kWidestSpread = 64;

// The place'th of the samples, evenly spaced in their logarithms.
std::int64_t spread_over(std::int64_t first, std::int64_t last, int place) {
  const auto low = static_cast<double>(std::max({first, last / kWidestSpread, std::int64_t{1}}));
  const double value = low * std::pow(static_cast<double>(last) / low, (place + 0.5) / kSamples);
  return std::clamp<std::int64_t>(std::llround(value), first, last);
}

// Such as images and attention heads have.
std::int64_t usual_side_by_side(const Bucket& bucket, int place) {
  constexpr std::array<std::int64_t, kSamples> kAligned{64, 16, 192, 40};
  constexpr std::array<std::int64_t, kSamples> kOdd{49, 20, 77, 196};
  if (const auto most = bucket.most_side_by_side()) return std::max(*most * 3 / 4, 2);
  if (bucket.arrangement == Arrangement::groups) return 32;
  if (is_columns(bucket.layout) && !bucket.few_rows) return place % 2 == 0 ? 3136 : 784;
  return (bucket.layout == Layout::aligned_columns ? kAligned : kOdd).at(place);
}

}  // namespace

std::vector<CallSize> sample_calls(const Signature& signature, const Bucket& bucket,
                                   const Target& target) {
  constexpr std::array<int, kSamples> kPlacesOfWidths{2, 0, 3, 1};
  const std::int64_t first = std::max<std::int64_t>(bucket.first_width, 1);
  const std::int64_t last = bucket.has_end() ? bucket.last_width : first * kWidestInFirsts;
  std::vector<CallSize> calls;
  for (int place = 0; place < kSamples; ++place) {
    // Models favour round widths, and a bucket's last is its roundest.
    const int step = kPlacesOfWidths.at(place);
    const std::int64_t width =
        last <= 2 * first && step >= 2 ? last : spread_over(first, std::max(first, last), step);
    RowRange rows = rows_in(signature, bucket, width, target);
    if (rows.first > rows.last) continue;
    const std::int64_t filling =
        kLargestInCaches * target.l2_bytes / width / column_bytes(signature);
    rows.last = std::min(rows.last, std::max(filling, std::min(rows.first, rows.last / 2) * 2));
    CallSize call{spread_over(rows.first, rows.last, place), width};
    call.side_by_side = call.rows;
    if (bucket.has_rows_side_by_side()) {
      call.side_by_side = std::min(call.rows, usual_side_by_side(bucket, place));
      call.rows -= call.rows % call.side_by_side;
    }
    calls.push_back(call);
  }
  return calls;
}

}  // namespace rowjit
