#include "tune/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tune/probes.hpp"

// There are three rounds. All candidates meet on a probe or two, and the clear losers drop out. The
// rest meet on every probe. The best of those meets the baseline on the ladder, and then again on
// fresh timings, since the best of many is also the luckiest. What loses there may still win
// for a range of rows.

namespace rowjit {
namespace {

constexpr int kHeatSamples = 2;
constexpr int kFinalSamples = 5;
constexpr std::size_t kFinalists = 8;

// Shares of the baseline's time.
constexpr double kClearLoss = 0.03;
constexpr double kLeastWin = 0.005;
constexpr double kMostLoss = 0.015;      // On any one probe.
constexpr double kLeastLocalWin = 0.03;  // It costs a kernel more.

constexpr double kWinsOverNoise = 3;

using Probes = std::vector<Problem>;

// Logarithms of seconds, by probe, so that their mean is a geometric one.
struct Timing {
  Schedule schedule;
  std::vector<double> medians = {};
  double noise = 0;  // The mean deviation of a sample from its median.

  [[nodiscard]] double mean(std::size_t count) const {
    return std::reduce(medians.begin(), medians.begin() + static_cast<std::ptrdiff_t>(count)) /
           static_cast<double>(count);
  }
};

class BucketSearch {
 public:
  BucketSearch(const TuningJob& job, Timer& timer, const std::function<bool()>& is_stopped)
      : job_(job),
        timer_(timer),
        is_stopped_(is_stopped),
        all_(job.probes),
        ladder_(job.ladder),
        judged_(job.named > 0 ? job.named : all_.size()) {}

  std::optional<SearchResult> run() {
    const bool has_baseline = is_right(job_.baseline, all_);
    std::vector<Schedule> field = finalists(has_baseline);
    if (is_stopped_()) return std::nullopt;
    if (has_baseline) field.insert(field.begin(), job_.baseline);
    if (field.empty()) return result_;

    const std::vector<Timing> timings = time(field, all_, kFinalSamples);
    if (!choose_among(timings, has_baseline)) return std::nullopt;
    for (std::size_t i = 0; i < job_.named && result_.schedule && !job_.request.is_pinned; ++i) {
      if (is_stopped_()) return std::nullopt;
      look_for_local_win(i, timings);
    }
    return result_;
  }

 private:
  // Returns whether it got to the end.
  bool choose_among(std::vector<Timing> timings, bool has_baseline) {
    Timing reference = timings.front();
    const bool must_replace =
        !has_baseline || (job_.request.is_pinned && job_.candidates.front() != job_.baseline);
    if (has_baseline) timings.erase(timings.begin());
    std::ranges::stable_sort(timings, {},
                             [&](const Timing& timing) { return timing.mean(judged_); });
    for (const Timing& timing : timings) {
      if (is_stopped_()) return false;
      if (!must_replace && !wins(timing, reference)) continue;
      if (!must_replace && loses_on_ladder(timing.schedule)) continue;
      if (!is_right(timing.schedule, all_)) continue;
      if (must_replace) return finish(has_baseline ? &reference : nullptr, timing);
      const std::vector<Timing> again = time({job_.baseline, timing.schedule}, all_, kFinalSamples);
      if (wins(again[1], again[0])) return finish(again.data(), again[1]);
    }
    return must_replace || finish(&reference, reference);
  }

  void look_for_local_win(std::size_t named, std::vector<Timing> timings) {
    const Problem& probe = all_[named];
    const Schedule chosen = *result_.schedule;
    const auto has_it = [&](const LocalWin& win) { return win.rows.has(probe.rows); };
    if (std::ranges::any_of(result_.local_wins, has_it)) return;
    const double to_beat = std::ranges::find(timings, chosen, &Timing::schedule)->medians[named];
    std::ranges::stable_sort(timings, {}, [&](const Timing& each) { return each.medians[named]; });
    for (const Timing& timing : timings) {
      if (to_beat - timing.medians[named] <= kLeastLocalWin) return;
      const auto loses_at = [&](std::int64_t width) {
        return loses(timing.schedule, chosen, probe_of(probe, job_.bucket, probe.rows, width));
      };
      if (std::ranges::any_of(job_.widths, loses_at) || !is_right(timing.schedule, all_)) continue;
      const std::vector<Timing> again = time({chosen, timing.schedule}, {probe}, kFinalSamples);
      const double noise = std::max(again[0].noise, again[1].noise);
      if (again[0].mean(1) - again[1].mean(1) <= std::max(kLeastLocalWin, kWinsOverNoise * noise))
        continue;
      result_.local_wins.push_back({rows_without_loss(timing.schedule, chosen, probe.rows), named,
                                    timing.schedule, std::exp(again[0].mean(1)),
                                    std::exp(again[1].mean(1)), timer_.copy_seconds(probe)});
      return;
    }
  }

  // From `rows` up and down the ladder, as far as the last rungs before a loss.
  RowRange rows_without_loss(const Schedule& schedule, const Schedule& other, std::int64_t rows) {
    RowRange range{rows, rows};
    for (const Problem& rung : job_.ladder) {
      if (rung.rows >= rows) continue;
      if (loses(schedule, other, rung)) break;
      range.first = rung.rows;
    }
    for (std::size_t i = job_.ladder.size(); i-- > 0;) {
      const Problem& rung = job_.ladder[i];
      if (rung.rows <= rows) continue;
      if (loses(schedule, other, rung)) break;
      range.last = rung.rows;
    }
    return range;
  }

  // A named shape or two, or else the first edge with the fewest rows and the last with the most.
  [[nodiscard]] Probes heat_probes() const {
    return judged_ == 1 ? Probes{all_[0]} : Probes{all_[0], all_[judged_ - 1]};
  }

  std::vector<Schedule> finalists(bool has_baseline) {
    std::vector<Schedule> right;
    if (has_baseline) right.push_back(job_.baseline);
    const Probes probes = heat_probes();
    for (const Schedule& schedule : job_.candidates) {
      if (is_stopped_()) return {};
      if (schedule != job_.baseline && is_right(schedule, probes)) right.push_back(schedule);
    }
    if (right.empty()) return {};
    std::vector<Timing> heat = time(right, probes, kHeatSamples);
    const auto score = [&](const Timing& timing) { return timing.mean(probes.size()); };
    if (has_baseline) {
      const Timing baseline = heat.front();
      heat.erase(heat.begin());
      std::erase_if(heat, [&](const Timing& timing) {
        // A win at a named shape may be kept for its rows alone.
        const auto gain = [&](std::size_t i) { return baseline.medians[i] - timing.medians[i]; };
        const bool may_win_locally =
            job_.named > 0 && std::max(gain(0), gain(probes.size() - 1)) > kLeastLocalWin;
        return !job_.request.is_pinned && !may_win_locally &&
               worst_loss(timing, baseline) > kClearLoss;
      });
    }
    std::ranges::stable_sort(heat, {}, score);
    std::vector<Schedule> best;
    for (std::size_t i = 0; i < std::min(heat.size(), kFinalists); ++i)
      best.push_back(heat[i].schedule);
    return best;
  }

  // One sample is enough to pass. A loss must show again in more.
  bool loses(const Schedule& schedule, const Schedule& other, const Problem& probe) {
    return std::ranges::all_of(std::array{1, kFinalSamples}, [&](int samples) {
      const std::vector<Timing> both = time({other, schedule}, {probe}, samples);
      return worst_loss(both[1], both[0]) > kMostLoss;
    });
  }

  bool loses_on_ladder(const Schedule& schedule) {
    const auto rung = std::ranges::find_if(
        ladder_, [&](const Problem& probe) { return loses(schedule, job_.baseline, probe); });
    if (rung == ladder_.end()) return false;
    std::rotate(ladder_.begin(), rung, rung + 1);  // The next one is likely to lose there too.
    return true;
  }

  bool is_right(const Schedule& schedule, const Probes& probes) {
    return std::ranges::all_of(probes, [&](const Problem& probe) {
      const std::string fault = timer_.fault(schedule, probe);
      if (!fault.empty()) result_.faults.push_back(to_string(schedule) + ": " + fault);
      return fault.empty();
    });
  }

  std::vector<Timing> time(const std::vector<Schedule>& schedules, const Probes& probes,
                           int samples) {
    std::vector<Timing> timings;
    timings.reserve(schedules.size());
    for (const Schedule& schedule : schedules) timings.push_back({schedule});
    for (const Problem& probe : probes) {
      std::vector<std::vector<double>> seconds = timer_.seconds(schedules, probe, samples);
      for (std::size_t i = 0; i < schedules.size(); ++i) {
        std::ranges::sort(seconds[i]);
        const double median = std::log(seconds[i][(samples - 1) / 2]);
        timings[i].medians.push_back(median);
        for (const double sample : seconds[i]) {
          timings[i].noise +=
              std::abs(std::log(sample) - median) / static_cast<double>(samples * probes.size());
        }
      }
    }
    return timings;
  }

  static double worst_loss(const Timing& timing, const Timing& baseline) {
    double worst = 0;
    for (std::size_t i = 0; i < timing.medians.size(); ++i)
      worst = std::max(worst, timing.medians[i] - baseline.medians[i]);
    return worst;
  }

  [[nodiscard]] bool wins(const Timing& timing, const Timing& baseline) const {
    const double margin =
        std::max(kLeastWin, kWinsOverNoise * std::max(timing.noise, baseline.noise));
    return baseline.mean(judged_) - timing.mean(judged_) > margin &&
           worst_loss(timing, baseline) <= kMostLoss;
  }

  bool finish(const Timing* before, const Timing& after) {
    result_.schedule = after.schedule;
    if (before != nullptr) result_.before_seconds = std::exp(before->mean(judged_));
    result_.after_seconds = std::exp(after.mean(judged_));
    Timing copy{};
    for (std::size_t i = 0; i < judged_; ++i)
      copy.medians.push_back(std::log(timer_.copy_seconds(all_[i])));
    result_.copy_seconds = std::exp(copy.mean(judged_));
    if (job_.has_own_edges) compare_with_built_in_buckets(after);
    return true;
  }

  // The baseline is of this bucket too, and so is not what its calls would otherwise run.
  void compare_with_built_in_buckets(const Timing& after) {
    Timing untuned{};
    for (const Problem& probe : all_)
      untuned.medians.push_back(std::log(timer_.untuned_seconds(probe)));
    result_.before_seconds = std::exp(untuned.mean(judged_));
    if (const double loss = worst_loss(after, untuned); loss > kMostLoss) {
      result_.warnings.push_back(
          fmt::format("these edges make some calls {:.0f}% slower than the built-in ones do",
                      100 * std::expm1(loss)));
    }
  }

  const TuningJob& job_;
  Timer& timer_;
  const std::function<bool()>& is_stopped_;
  const Probes& all_;
  Probes ladder_;
  std::size_t judged_;  // The first so many probes decide the win. The others can only forbid it.
  SearchResult result_;
};

}  // namespace

std::optional<SearchResult> search_bucket(const TuningJob& job, Timer& timer,
                                          const std::function<bool()>& is_stopped) {
  return BucketSearch(job, timer, is_stopped).run();
}

}  // namespace rowjit
