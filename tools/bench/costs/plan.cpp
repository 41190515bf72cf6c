#include "bench/costs/plan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "choose/heuristic.hpp"
#include "schedule/filter.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace rowjit::costs {
namespace {

using Ranking = std::vector<Schedule>;

// One for each number of rows.
std::vector<Ranking> rankings_of(const Case& calls, const Target& target) {
  const Bucket last = bucket_of(calls, calls.rows.back(), target);
  std::vector<Ranking> rankings;
  for (const std::int64_t rows : calls.rows) {
    const Bucket bucket = bucket_of(calls, rows, target);
    if (bucket.without_size() != last.without_size()) {
      fail_input("{}: no kernel serves both '{}' and '{}'", to_line(calls), to_string(bucket),
                 to_string(last));
    }
    Ranking& ranking =
        rankings.emplace_back(ranked_schedules(problem_of(calls, rows).signature, bucket, target));
    std::erase_if(ranking, [&](const Schedule& schedule) {
      return schedule.dependent_launch != target.dependent_launch;
    });
  }
  return rankings;
}

// In doublings of its numbers, and flags that differ. A thread's elements follow from the others.
double distance_between(const Schedule& a, const Schedule& b) {
  double distance = style_of(a) == style_of(b) ? 0 : 0.5;
  for (const ScheduleField& field : schedule_fields()) {
    const int first = field.get(a);
    const int second = field.get(b);
    if (first == second || field.name == "pack") continue;
    const bool is_number = !field.is_flag && field.choices.empty();
    const bool follows = field.name == "trips" && a.holds_whole_rows();
    distance += (follows ? 0.2 : 1) * (is_number ? std::abs(std::log2(1.0 * first / second)) : 1);
  }
  return distance;
}

class Picker {
 public:
  Picker(const TimedCase& timed, std::size_t count)
      : random_(digest_of(to_line(timed.calls)).low + timed.timings.size()), count_(count) {
    for (const Timing& timing : timed.timings) known_.insert(timing.schedule);
  }

  [[nodiscard]] const std::vector<Schedule>& picked() const { return picked_; }

  void take(const Schedule& schedule) {
    if (picked_.size() < count_ && known_.insert(schedule).second) picked_.push_back(schedule);
  }

  // A rank is as likely to be in one octave as in another.
  void take_from_styles(const std::vector<Ranking>& rankings) {
    std::map<decltype(style_of({})), std::vector<Ranking>> styles;
    for (std::size_t size = 0; size < rankings.size(); ++size) {
      for (const Schedule& schedule : rankings[size]) {
        styles.try_emplace(style_of(schedule), rankings.size())
            .first->second[size]
            .push_back(schedule);
      }
    }
    for (std::size_t round = 0; round < count_; ++round) {
      for (const auto& [style, by_size] : styles) {
        const Ranking& ranking = by_size[random_() % by_size.size()];
        const auto span = static_cast<double>(ranking.size());
        take(ranking[round == 0 ? 0 : static_cast<std::size_t>(std::pow(span, fraction())) - 1]);
      }
      // The styles of the favourites get twice as many.
      const Ranking& ranking = rankings[round % rankings.size()];
      for (std::size_t i = 0; i < styles.size(); ++i) {
        const double span = std::min(static_cast<double>(ranking.size()), 64.0);
        if (i % 2 == 0) take(ranking[static_cast<std::size_t>(std::pow(span, fraction())) - 1]);
      }
    }
  }

  // The most promising that has not been timed, if it is among the first `depth`.
  void take_next(const Ranking& ranking, std::size_t depth) {
    const auto end = ranking.begin() + static_cast<std::ptrdiff_t>(std::min(depth, ranking.size()));
    const auto next = std::find_if(ranking.begin(), end,
                                   [&](const Schedule& each) { return !known_.contains(each); });
    if (next != end) take(*next);
  }

  void take_near(const Schedule& centre, const Ranking& legal) {
    std::optional<std::pair<double, Schedule>> nearest;
    for (const Schedule& schedule : legal) {
      if (known_.contains(schedule)) continue;
      const std::pair candidate(distance_between(centre, schedule) + 1.5 * fraction(), schedule);
      if (!nearest || candidate < *nearest) nearest = candidate;
    }
    if (nearest) take(nearest->second);
  }

 private:
  double fraction() { return std::ldexp(static_cast<double>(random_() >> 11), -53); }

  std::mt19937_64 random_;
  std::size_t count_;
  std::set<Schedule> known_;
  std::vector<Schedule> picked_;
};

// For each number of rows the fastest, and then the fastest of another style, if that comes close.
std::vector<Schedule> leaders_of(const TimedCase& timed) {
  constexpr double kClose = 1.25;
  std::vector<Timing> timings = timed.timings;
  std::erase_if(timings, [](const Timing& timing) { return timing.microseconds.empty(); });
  std::vector<Schedule> leaders;
  std::vector<Schedule> rivals;
  for (std::size_t size = timed.calls.rows.size(); size-- > 0 && !timings.empty();) {
    std::ranges::sort(timings, {}, [&](const Timing& timing) { return timing.microseconds[size]; });
    const Timing& fastest = timings.front();
    leaders.push_back(fastest.schedule);
    const auto rival = std::ranges::find_if(timings, [&](const Timing& timing) {
      return style_of(timing.schedule) != style_of(fastest.schedule);
    });
    if (rival != timings.end() && rival->microseconds[size] < kClose * fastest.microseconds[size])
      rivals.push_back(rival->schedule);
  }
  leaders.insert(leaders.end(), rivals.begin(), rivals.end());
  return leaders;
}

}  // namespace

std::vector<Schedule> plan_case(const TimedCase& timed, std::size_t count, const Target& target) {
  const std::vector<Ranking> rankings = rankings_of(timed.calls, target);
  Picker picker(timed, count);
  for (const Ranking& ranking : rankings) picker.take(ranking.front());
  constexpr std::size_t kFavourites = 8;
  for (std::size_t i = 0; i < count / 2; ++i)
    picker.take_next(rankings[rankings.size() - 1 - i % rankings.size()], kFavourites);
  const std::vector<Schedule> leaders = leaders_of(timed);
  if (leaders.empty()) picker.take_from_styles(rankings);
  for (std::size_t i = 0; i < count && !leaders.empty(); ++i)
    picker.take_near(leaders[i % leaders.size()], rankings.back());
  return picker.picked();
}

}  // namespace rowjit::costs
