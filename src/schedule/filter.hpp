// A schedule as named numbers, and conditions on those.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "schedule/schedule.hpp"

namespace rowjit {

struct ScheduleField {
  std::string_view name;
  int (*get)(const Schedule&);
  void (*set)(Schedule&, int);
  std::span<const std::string_view> choices = {};  // The names of its values, if it is an enum.
  bool is_flag = false;
};

inline constexpr std::size_t kScheduleFields = 15;

// Tuning records of version 1 have only the first so many.
inline constexpr std::size_t kFirstScheduleFields = 10;

const std::array<ScheduleField, kScheduleFields>& schedule_fields();

struct ScheduleFilter {
  // By field: the values that it may have. With none listed it may have any.
  std::array<std::vector<int>, kScheduleFields> allowed;

  static ScheduleFilter only(const Schedule& schedule);

  [[nodiscard]] bool limits(std::string_view field) const;
  [[nodiscard]] bool admits(const Schedule& schedule) const { return distance_to(schedule) == 0; }

  // Of several that are as near, the first.
  [[nodiscard]] std::optional<Schedule> nearest(const std::vector<Schedule>& schedules) const;

 private:
  [[nodiscard]] double distance_to(const Schedule& schedule) const;
};

}  // namespace rowjit
