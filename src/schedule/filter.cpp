#include "schedule/filter.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace rowjit {
namespace {

template <auto Member>
constexpr ScheduleField field(std::string_view name,
                              std::span<const std::string_view> choices = {}) {
  using Value = std::remove_reference_t<decltype(Schedule{}.*Member)>;
  return {name, [](const Schedule& schedule) { return static_cast<int>(schedule.*Member); },
          [](Schedule& schedule, int value) { schedule.*Member = static_cast<Value>(value); },
          choices, std::is_same_v<Value, bool>};
}

}  // namespace

const std::array<ScheduleField, kScheduleFields>& schedule_fields() {
  static constexpr std::array kFields{field<&Schedule::strategy>("strategy", kStrategyNames),
                                      field<&Schedule::access>("access", kAccessNames),
                                      field<&Schedule::threads_per_row>("threads_per_row"),
                                      field<&Schedule::rows_per_block>("rows_per_block"),
                                      field<&Schedule::row_turns>("row_turns"),
                                      field<&Schedule::cluster_blocks>("cluster_blocks"),
                                      field<&Schedule::pack>("pack"),
                                      field<&Schedule::trips>("trips"),
                                      field<&Schedule::keep>("keep"),
                                      field<&Schedule::dependent_launch>("dependent_launch"),
                                      field<&Schedule::across_rows>("across_rows"),
                                      field<&Schedule::branch_after_loads>("branch_after_loads"),
                                      field<&Schedule::prefetch>("prefetch"),
                                      field<&Schedule::fewest_rounds>("fewest_rounds"),
                                      field<&Schedule::loads>("loads", kLoadsNames)};
  return kFields;
}

ScheduleFilter ScheduleFilter::only(const Schedule& schedule) {
  ScheduleFilter filter;
  for (std::size_t i = 0; i < kScheduleFields; ++i)
    filter.allowed[i] = {schedule_fields()[i].get(schedule)};
  return filter;
}

bool ScheduleFilter::limits(std::string_view field) const {
  const auto& fields = schedule_fields();
  return !allowed.at(std::ranges::find(fields, field, &ScheduleField::name) - fields.begin())
              .empty();
}

std::optional<Schedule> ScheduleFilter::nearest(const std::vector<Schedule>& schedules) const {
  if (schedules.empty()) return std::nullopt;
  return *std::ranges::min_element(schedules, {},
                                   [&](const Schedule& schedule) { return distance_to(schedule); });
}

// Each field that differs counts 1, and a number a little more for each doubling.
double ScheduleFilter::distance_to(const Schedule& schedule) const {
  double distance = 0;
  for (std::size_t i = 0; i < kScheduleFields; ++i) {
    const int value = schedule_fields()[i].get(schedule);
    if (allowed[i].empty() || std::ranges::count(allowed[i], value) > 0) continue;
    distance += 1 + 0.2 * std::abs(std::log2((value + 1.0) / (allowed[i].front() + 1.0)));
  }
  return distance;
}

}  // namespace rowjit
