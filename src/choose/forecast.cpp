#include "choose/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "schedule/operands.hpp"

namespace rowjit {
namespace {

constexpr std::size_t kRememberedMisses = 32;
constexpr std::size_t kMostFixedWidths = 7;
constexpr std::size_t kFewestInARow = 4;  // A model may well have 512, 640 and 768.
constexpr std::size_t kSureRise = 6;      // So many misses hardly rise by chance.

// Widths that rise are followed this far beyond the last, but for at least so many calls.
constexpr std::int64_t kFarthestFactor = 4;
constexpr double kFewestCallsAhead = 300;
constexpr std::int64_t kWidestForecast = std::int64_t{1} << 32;

// Widths that jump about are taken to come back this often to each range.
constexpr double kVisitsOfRange = 100;

// A bucket is worth its compile if it can expect so many calls.
constexpr double kFewestExpectedCalls = 0.5;

}  // namespace

void Forecast::add(const Signature& signature, const CallForm& form, std::uint64_t calls,
                   const Target& target) {
  misses_.push_back({form, classify(signature, {.width = form.width}, target), calls});
  if (misses_.size() > kRememberedMisses) misses_.pop_front();
  are_widths_moving_ = are_widths_moving_ || have_widths_moved();
}

bool Forecast::have_widths_moved() const {
  std::set<std::int64_t> widths;
  std::map<std::int64_t, std::int64_t> ranges;
  for (const Miss& miss : misses_) {
    widths.insert(miss.form.width);
    ranges.emplace(miss.bucket.first_width - 1, miss.bucket.last_width);
  }
  const bool has_some_in_a_row = std::ranges::any_of(ranges, [&](const auto& range) {
    std::size_t count = 1;
    for (auto next = ranges.find(range.second); next != ranges.end();
         next = ranges.find(next->second))
      ++count;
    return count >= kFewestInARow;
  });
  const bool has_two_in_a_range = widths.size() > ranges.size();
  return widths.size() > kMostFixedWidths ||
         (widths.size() > 2 && (has_two_in_a_range || has_some_in_a_row));
}

// Of the latest ones, how many are each at least as wide as the one before.
std::size_t Forecast::rising_misses() const {
  const auto first = std::ranges::is_sorted_until(misses_.rbegin(), misses_.rend(), std::greater(),
                                                  [](const Miss& miss) { return miss.form.width; });
  return first - misses_.rbegin();
}

std::vector<Bucket> Forecast::likely_buckets(const Signature& signature,
                                             const Planning& planning) const {
  const auto range_of = [&](std::int64_t width) {
    return classify(signature, {.width = width}, planning.target);
  };
  const auto [narrowest, widest] =
      std::ranges::minmax(misses_, {}, [](const Miss& miss) { return miss.form.width; });
  const Miss& last = misses_.back();
  const Miss& lowest = misses_[misses_.size() - rising_misses()];
  const bool rises = rising_misses() >= std::clamp<std::size_t>(misses_.size() - 1, 3, kSureRise) &&
                     last.form.width > lowest.form.width;
  const double step = static_cast<double>(last.form.width - lowest.form.width) /
                      static_cast<double>(std::max<std::uint64_t>(last.calls - lowest.calls, 1));
  const std::int64_t now = std::min(last.form.width, kWidestForecast);
  const std::int64_t end =
      rises ? std::max<std::int64_t>(
                  now * kFarthestFactor,
                  now + std::llround(std::min(step * kFewestCallsAhead, 64.0 * double(now))))
            : widest.form.width;

  std::vector<Bucket> buckets;
  for (std::int64_t width = rises ? now : narrowest.form.width; width <= end;) {
    const Bucket range = range_of(width);
    const std::int64_t last_width = range.has_end() ? range.last_width : width;
    add_likely(signature, planning, last_width,
               rises ? static_cast<double>(last_width - width + 1) / step : kVisitsOfRange,
               buckets);
    if (!range.has_end()) break;
    width = last_width + 1;
  }
  return buckets;
}

// Later calls are taken to have the layouts of earlier ones, and any number of rows among theirs.
void Forecast::add_likely(const Signature& signature, const Planning& planning, std::int64_t width,
                          double calls, std::vector<Bucket>& buckets) const {
  std::map<std::tuple<Layout, bool, Arrangement>, CallForm> forms;
  RowRange rows{Bucket::kNoEnd, 0};
  bool has_odd_widths = false;
  for (const auto& [form, unused, before] : misses_) {
    forms[{form.layout, form.is_dense, form.arrangement}] = form;
    rows = {std::min(rows.first, form.rows), std::max(rows.last, form.rows)};
    has_odd_widths = has_odd_widths || !fills_packs(signature, form.width);
  }
  // A batch that varies at all is likely to be smaller than any so far.
  if (rows.first < rows.last) rows.first = 1;
  for (auto [unused, form] : forms) {
    const double share =
        form.layout == Layout::aligned && has_odd_widths ? 1.0 / pack_length(signature) : 1;
    form.width = width;
    std::vector<std::int64_t> edges = planning.row_edges_of(signature, form);
    edges.push_back(rows.last);
    std::ranges::sort(edges);
    std::map<Bucket, double> expected;
    std::int64_t done = rows.first - 1;
    for (const std::int64_t edge : edges) {
      if (edge <= done || edge > rows.last) continue;
      form.rows = edge;
      expected[planning.bucket_of(signature, form)] +=
          calls * share * static_cast<double>(edge - done) /
          static_cast<double>(rows.last - rows.first + 1);
      done = edge;
    }
    for (const auto& [bucket, count] : expected) {
      if (count >= kFewestExpectedCalls) buckets.push_back(bucket);
    }
  }
}

}  // namespace rowjit
