#include "choose/stand_ins.hpp"

#include <algorithm>
#include <array>

namespace rowjit {
namespace {

// A kernel that holds a row keeps half its speed or more at a quarter of its widest.
constexpr std::array<std::int64_t, 9> kLastWidths{16,    64,    256,    1024,          4096,
                                                  16384, 65536, 262144, Bucket::kNoEnd};

// A block stages several such rows, which at an aligned width all start in the same few banks of
// shared memory. So aligned ones have kernels of their own.
constexpr std::int64_t kWidestAligned = 256;

Bucket wide_bucket(std::size_t index, Layout layout, bool is_dense) {
  return {index == 0 ? 0 : kLastWidths.at(index - 1) + 1, kLastWidths.at(index),
          kLastWidths.at(index) <= kWidestAligned ? layout : Layout::contiguous, false, is_dense};
}

CallForm first_form_of(const Bucket& bucket) {
  return {bucket.layout, bucket.is_dense, bucket.first_width};
}

}  // namespace

std::vector<Bucket> wide_buckets(const Program& program, bool is_dense) {
  std::vector<Bucket> buckets;
  for (std::size_t i = 0; i < kLastWidths.size() && !program.has_pairs; ++i) {
    if (kLastWidths.at(i) <= kWidestAligned)
      buckets.push_back(wide_bucket(i, Layout::aligned, is_dense));
    buckets.push_back(wide_bucket(i, Layout::contiguous, is_dense));
  }
  return buckets;
}

std::optional<Bucket> wide_bucket_of(const Program& program, const CallForm& form) {
  if (form.layout > Layout::contiguous || program.has_pairs) return std::nullopt;
  return wide_bucket(std::ranges::lower_bound(kLastWidths, form.width) - kLastWidths.begin(),
                     form.layout, form.is_dense);
}

Bucket unbounded_bucket_of(const Program& program, const CallForm& form) {
  if (!wide_bucket_of(program, form)) return kGeneralBucket;
  return {0, Bucket::kNoEnd, Layout::contiguous, false, form.is_dense};
}

std::vector<Bucket> stand_ins_of(const Program& program, const CallForm& form) {
  const std::optional<Bucket> wide = wide_bucket_of(program, form);
  if (!wide) return {kGeneralBucket};
  return {*wide, unbounded_bucket_of(program, form), kGeneralBucket};
}

std::vector<Bucket> stand_ins_of(const Program& program, const Bucket& bucket) {
  std::vector<Bucket> all = stand_ins_of(program, first_form_of(bucket));
  std::erase_if(all, [&](const Bucket& each) { return each.last_width < bucket.last_width; });
  return all;
}

bool is_stand_in(const Program& program, const Bucket& bucket) {
  return is_unbounded(program, bucket) || bucket == wide_bucket_of(program, first_form_of(bucket));
}

bool is_unbounded(const Program& program, const Bucket& bucket) {
  return bucket == unbounded_bucket_of(program, first_form_of(bucket));
}

}  // namespace rowjit
