#include "choose/heuristic.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "choose/candidates.hpp"
#include "choose/loads.hpp"
#include "choose/samples.hpp"
#include "lower/lower.hpp"
#include "support/error.hpp"

namespace rowjit {
namespace {

// The volumes of a bucket share at most so many kernels, and fewer where that costs less than this.
constexpr std::size_t kMostKernels = 3;
constexpr double kNegligibleCost = 0.01;

// Of each volume's best shapes, so many are tried with all their flags.
constexpr std::size_t kShapesWithFlags = 4;

// The logarithms of a schedule's times, for each volume the mean over its sample calls.
struct Costed {
  Schedule schedule;
  std::vector<double> costs;
};

// Buckets that differ from this one only in their volume. It comes first.
std::vector<Bucket> siblings_of(const Bucket& bucket) {
  std::vector<Bucket> siblings{bucket};
  const bool follows_volume = bucket.has_end() && !is_columns(bucket.layout);
  for (const Volume volume : {Volume::tiny, Volume::wave, Volume::cached, Volume::streaming}) {
    if (bucket.volume == Volume::any || bucket.volume == volume) continue;
    Bucket& sibling = siblings.emplace_back(bucket);
    sibling.volume = volume;
    if (follows_volume) sibling.few_rows = volume <= Volume::wave;
  }
  return siblings;
}

Schedule shape_of(Schedule schedule) {
  schedule.branch_after_loads = schedule.prefetch = false;
  schedule.fewest_rounds = kUsualRounds;
  schedule.loads = Loads::usual;
  return schedule;
}

class Judge {
 public:
  Judge(const Signature& signature, const Bucket& bucket, const Target& target)
      : signature_(signature), bucket_(bucket), target_(target) {
    for (const Bucket& sibling : siblings_of(bucket)) {
      std::vector<CallSize> calls = sample_calls(signature, sibling, target);
      // Another bucket's rows may be too few or too many for it, but it still needs a kernel.
      if (calls.empty() && samples_.empty())
        calls = {{1, std::max<std::int64_t>(bucket.first_width, 1), 1}};
      if (!calls.empty()) samples_.push_back(std::move(calls));
    }
  }

  [[nodiscard]] std::size_t volumes() const { return samples_.size(); }

  // Nothing if it does not fit the GPU.
  [[nodiscard]] std::optional<Costed> cost(const Schedule& schedule, std::size_t volumes) const {
    Module module = lower(signature_, bucket_, schedule);
    if (!fits(signature_, module, target_)) return std::nullopt;
    const KernelFacts kernel(signature_, std::move(module));
    Costed costed{schedule, std::vector<double>(volumes)};
    for (std::size_t i = 0; i < volumes; ++i) {
      for (const CallSize& call : samples_[i]) {
        costed.costs[i] += std::log(estimate_microseconds(kernel, call, target_)) /
                           static_cast<double>(samples_[i].size());
      }
    }
    return costed;
  }

 private:
  const Signature& signature_;
  const Bucket& bucket_;
  const Target& target_;
  std::vector<std::vector<CallSize>> samples_;  // By volume.
};

auto cost_in(std::size_t volume) {
  return [volume](const Costed& each) { return std::pair(each.costs[volume], each.schedule); };
}

// Lowering all schedules would take too long, so each shape is first judged with one set of flags.
std::vector<Costed> finalists(const Judge& judge, const Signature& signature, const Bucket& bucket,
                              const Target& target) {
  std::map<Schedule, std::vector<Schedule>> by_shape;
  for (const Schedule& schedule : possible_schedules(signature, bucket, target)) {
    if (schedule.dependent_launch == target.dependent_launch)
      by_shape[shape_of(schedule)].push_back(schedule);
  }
  std::vector<Costed> shapes;
  for (const auto& [shape, schedules] : by_shape) {
    if (auto costed = judge.cost(with_usual_loads(shape, signature, bucket), judge.volumes()))
      shapes.push_back(std::move(*costed));
  }
  std::vector<Costed> found;
  for (std::size_t volume = 0; volume < judge.volumes(); ++volume) {
    std::ranges::sort(shapes, {}, cost_in(volume));
    for (std::size_t i = 0; i < std::min(kShapesWithFlags, shapes.size()); ++i) {
      for (const Schedule& schedule : std::exchange(by_shape[shape_of(shapes[i].schedule)], {})) {
        if (auto costed = judge.cost(schedule, judge.volumes()))
          found.push_back(std::move(*costed));
      }
    }
  }
  return found;
}

double total_cost(const std::vector<Costed>& kernels, std::size_t volumes) {
  double total = 0;
  for (std::size_t volume = 0; volume < volumes; ++volume)
    total += std::ranges::min_element(kernels, {}, cost_in(volume))->costs[volume];
  return total;
}

// Each volume's best, without those that the others can stand in for.
std::vector<Costed> kernels_for_volumes(const std::vector<Costed>& all, std::size_t volumes) {
  std::vector<Costed> kernels;
  for (std::size_t volume = 0; volume < volumes; ++volume)
    kernels.push_back(*std::ranges::min_element(all, {}, cost_in(volume)));
  std::ranges::sort(kernels, {}, &Costed::schedule);
  while (kernels.size() > 1) {
    std::vector<std::vector<Costed>> fewer(kernels.size(), kernels);
    for (std::size_t i = 0; i < fewer.size(); ++i) fewer[i].erase(fewer[i].begin() + i);
    const auto total = [&](const std::vector<Costed>& some) { return total_cost(some, volumes); };
    const auto best = std::ranges::min_element(fewer, {}, total);
    if (kernels.size() <= kMostKernels && total(*best) > total(kernels) + kNegligibleCost) break;
    kernels = *best;
  }
  return kernels;
}

std::optional<Schedule> best_schedule(const Judge& judge, const Signature& signature,
                                      const Bucket& bucket, const Target& target) {
  const std::vector<Costed> all = finalists(judge, signature, bucket, target);
  if (all.empty()) return std::nullopt;
  return std::ranges::min(kernels_for_volumes(all, judge.volumes()), {}, cost_in(0)).schedule;
}

}  // namespace

std::vector<Schedule> ranked_schedules(const Signature& signature, const Bucket& bucket,
                                       const Target& target) {
  // Enough that the tuner tries other flags on only the best few shapes.
  constexpr double kRepeatedShape = 0.04;
  const Judge judge(signature, bucket, target);
  const std::optional<Schedule> chosen = best_schedule(judge, signature, bucket, target);
  std::vector<Costed> all;
  for (const Schedule& schedule : possible_schedules(signature, bucket, target)) {
    if (auto costed = judge.cost(schedule, 1)) all.push_back(std::move(*costed));
  }
  std::ranges::sort(all, {}, cost_in(0));
  std::map<Schedule, int> repeats;
  for (auto& [schedule, costs] : all) {
    costs[0] += kRepeatedShape * repeats[shape_of(schedule)]++;
    if (schedule.dependent_launch != target.dependent_launch) costs[0] += kRepeatedShape;
    if (schedule == chosen) costs[0] = -HUGE_VAL;
  }
  std::ranges::sort(all, {}, cost_in(0));
  std::vector<Schedule> ranked;
  ranked.reserve(all.size());
  for (const Costed& each : all) ranked.push_back(each.schedule);
  return ranked;
}

Schedule choose_schedule(const Signature& signature, const Bucket& bucket, const Target& target) {
  if (const auto best = best_schedule(Judge(signature, bucket, target), signature, bucket, target))
    return *best;
  fail_input("{} has too many reductions for the shared memory of {}", signature.program->name,
             target.arch_name());
}

}  // namespace rowjit
