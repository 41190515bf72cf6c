#include "schedule/bucket.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

constexpr std::int64_t kKiB = 1024;
constexpr std::int64_t kBucketsPerOctave = 4;

// Below this much data for each SM, the rows are few.
constexpr std::int64_t kFewBytesPerSm = 32 * kKiB;

std::int64_t bucket_span(std::int64_t width) {
  if (width <= 4) return 2;
  const auto octave = static_cast<std::int64_t>(std::bit_floor(std::uint64_t(width) - 1));
  return std::max<std::int64_t>(octave / kBucketsPerOctave, 4);
}

// All wider rows share one bucket, as their kernels loop over chunks.
std::int64_t widest_row_on_chip(std::int64_t bytes_per_column, const Target& target) {
  constexpr std::int64_t kExchangeRoom = 8 * kKiB;
  // Two blocks of a cluster must fit one SM, or there may be no place for the largest cluster.
  const std::int64_t wanted = target.max_cluster_blocks > 1 ? 96 * kKiB : 128 * kKiB;
  const std::int64_t block_bytes = std::min(wanted, target.max_shared_bytes - kExchangeRoom);
  const std::int64_t width = block_bytes * target.max_cluster_blocks / bytes_per_column;
  return width - width % bucket_span(width);
}

bool fills_packs(std::int64_t width, std::int64_t pack) { return width > 0 && width % pack == 0; }

Layout layout_of(const Problem& problem) {
  if (!fills_packs(problem.width, pack_length(problem.signature))) return Layout::contiguous;
  for (std::size_t i = 0; i < problem.program().operand_count(); ++i) {
    const auto address = reinterpret_cast<std::uintptr_t>(problem.data[i]);
    if (!problem.program().is_per_row(i) && address % kPackBytes != 0) return Layout::contiguous;
  }
  return Layout::aligned;
}

Bucket bucket_of(const Signature& signature, const Target& target, std::int64_t rows,
                 std::int64_t width, Layout layout) {
  const std::int64_t bytes = column_bytes(signature);
  const std::int64_t widest = widest_row_on_chip(bytes, target);
  if (width > widest) return {widest + 1, Bucket::kNoEnd, layout};

  const std::int64_t span = bucket_span(width);
  const std::int64_t last = round_up(std::max<std::int64_t>(width, 1), span);
  return {.first_width = last == span ? 0 : last - span + 1,
          .last_width = last,
          .layout = layout,
          .few_rows = rows <= target.sm_count * kFewBytesPerSm / (last * bytes)};
}

}  // namespace

std::string_view name_of(Layout layout) {
  return layout == Layout::aligned ? "aligned" : "contiguous";
}

std::string to_string(const Bucket& bucket) {
  if (!bucket.has_end()) {
    return fmt::format("widths from {}, {}", bucket.first_width, name_of(bucket.layout));
  }
  return fmt::format("widths {} to {}, {}, {} rows", bucket.first_width, bucket.last_width,
                     name_of(bucket.layout), bucket.few_rows ? "few" : "many");
}

Bucket classify(const Problem& problem, const Target& target) {
  return bucket_of(problem.signature, target, problem.rows, problem.width, layout_of(problem));
}

std::vector<Bucket> reachable_buckets(const Signature& signature, const Target& target, Range rows,
                                      Range widths) {
  const std::int64_t pack = pack_length(signature);
  std::vector<Bucket> buckets;
  for (std::int64_t first = widths.first;;) {
    const Bucket here = bucket_of(signature, target, 1, first, Layout::aligned);
    const std::int64_t last = std::min(here.last_width, widths.last);
    // Any run of pack + 1 widths holds one of each layout.
    for (std::int64_t width = first; width <= std::min(last, first + pack); ++width) {
      const Layout layout = fills_packs(width, pack) ? Layout::aligned : Layout::contiguous;
      for (const std::int64_t count : {rows.last, rows.first}) {
        const Bucket bucket = bucket_of(signature, target, count, width, layout);
        if (std::ranges::count(buckets, bucket) == 0) buckets.push_back(bucket);
      }
    }
    if (last == widths.last) return buckets;
    first = last + 1;
  }
}

}  // namespace rowjit
