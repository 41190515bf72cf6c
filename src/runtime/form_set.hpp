// Gathers the forms of a family's calls, and finds their buckets.
#pragma once

#include <map>
#include <tuple>

#include "choose/planning.hpp"

namespace rowjit {

// Between the fewest rows that a form is added with and the most, any number is taken to occur.
class FormSet {
 public:
  void add(const CallForm& form, std::int64_t fewest_rows);

  // By their first widths.
  [[nodiscard]] std::vector<Bucket> buckets(const Signature& signature,
                                            const Planning& planning) const;

 private:
  using Key = std::tuple<std::int64_t, Layout, bool, Arrangement, bool>;

  std::map<Key, std::pair<CallForm, RowRange>> forms_;
};

// Sorts them by their widths, layouts and sizes, and drops those that repeat.
void put_in_order(std::vector<Bucket>& buckets);

}  // namespace rowjit
