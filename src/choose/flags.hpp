// A schedule is a shape, which says who holds which elements, and flags that fine-tune its kernel.
#pragma once

#include <vector>

#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

Schedule shape_of(Schedule schedule);

class Flags {
 public:
  Flags(const Signature& signature, const Bucket& bucket, const Target& target);

  // The shape with each setting of the flags that make a difference to its kernel.
  [[nodiscard]] std::vector<Schedule> settings_of(const Schedule& shape) const;

  // The one of those by which a shape is best judged.
  [[nodiscard]] Schedule usual_setting_of(Schedule shape) const;

  [[nodiscard]] bool can_keep(const Schedule& shape) const;

 private:
  [[nodiscard]] std::vector<Loads> other_loads(const Schedule& shape) const;
  [[nodiscard]] bool has_several_loads(const Schedule& shape) const;

  const Signature& signature_;
  const Bucket& bucket_;
  const Target& target_;
  bool can_keep_in_warp_;
  bool can_keep_in_block_;
};

}  // namespace rowjit
