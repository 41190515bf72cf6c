#include "runtime/form_set.hpp"

#include <algorithm>

namespace rowjit {

void FormSet::add(const CallForm& form, std::int64_t fewest_rows) {
  const Key key(form.width, form.layout, form.is_dense, form.arrangement,
                is_columns(form.layout) && form.side_by_side >= kManyRowsSideBySide);
  RowRange& rows =
      forms_.try_emplace(key, form, RowRange{form.rows, form.rows}).first->second.second;
  rows = {std::min({rows.first, fewest_rows, form.rows}), std::max(rows.last, form.rows)};
}

std::vector<Bucket> FormSet::buckets(const Signature& signature, const Planning& planning) const {
  std::vector<Bucket> found;
  for (const auto& [key, entry] : forms_) {
    auto [form, rows] = entry;
    std::vector<std::int64_t> ends = planning.row_edges_of(signature, form);
    ends.push_back(rows.last);
    for (const std::int64_t end : ends) {
      form.rows = end;
      if (rows.has(end)) found.push_back(planning.bucket_of(signature, form));
    }
  }
  put_in_order(found);
  return found;
}

void put_in_order(std::vector<Bucket>& buckets) {
  std::ranges::sort(buckets, {}, [](const Bucket& bucket) {
    return std::tuple(bucket.without_size(), !bucket.few_rows, bucket.volume, bucket.rows);
  });
  buckets.erase(std::unique(buckets.begin(), buckets.end()), buckets.end());
}

}  // namespace rowjit
