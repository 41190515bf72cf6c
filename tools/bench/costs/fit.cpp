#include "bench/costs/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "choose/candidates.hpp"
#include "choose/heuristic.hpp"
#include "lower/lower.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/parallel.hpp"

namespace rowjit::costs {
namespace {

struct NamedWeight {
  std::string_view name;
  double Weights::*member;
};

constexpr std::array kWeights{
#define ROWJIT_WEIGHT(name, value) NamedWeight{#name, &Weights::name},
#include "choose/weights.def"
#undef ROWJIT_WEIGHT
};

using Slopes = std::array<double, kWeights.size()>;  // By the logarithm of each weight.

std::string name_of_call(const Case& calls, std::int64_t rows) {
  return fmt::format("{} {} {} {} x {}", calls.op, name_of(calls.dtype), calls.view, rows,
                     calls.width);
}

std::vector<double> log_estimates(const Contest& contest, const Target& target,
                                  const Weights& weights) {
  std::vector<double> estimates;
  estimates.reserve(contest.kernels.size());
  for (const auto& kernel : contest.kernels)
    estimates.push_back(std::log(estimate_microseconds(*kernel, contest.call, target, weights)));
  return estimates;
}

// The values' mean, by parts that it scales to add up to 1.
double mean_by(std::vector<double>& parts, const std::vector<double>& values) {
  const double sum = std::reduce(parts.begin(), parts.end());
  for (double& part : parts) part /= sum;
  return std::inner_product(parts.begin(), parts.end(), values.begin(), 0.0);
}

// The loss of a contest has three parts: the regret of a choice that is drawn from the model's
// favourites, the errors of the times relative to each other, and the error of their level. Only
// schedules that are fast, or are thought to be, count much. Returns its slope by each estimate.
std::vector<double> slopes_of_loss(const Contest& contest, const std::vector<double>& estimates) {
  // The looser draw still learns where the fastest schedule is thought to be far behind.
  constexpr std::array kTemperatures{0.03, 0.08};
  constexpr double kRegret = 1.2;
  constexpr double kRelative = 3;
  constexpr double kLevel = 1.2;
  constexpr double kLargeError = 0.2;
  constexpr double kLongCall = 30;
  const double fastest = std::ranges::min(contest.microseconds);
  const double lowest = std::ranges::min(estimates);
  const std::size_t count = estimates.size();
  std::vector<double> regrets(count);
  std::vector<double> errors(count);
  std::vector<double> shares(count);
  for (std::size_t i = 0; i < count; ++i) {
    regrets[i] = std::log(contest.microseconds[i] / fastest);
    errors[i] = estimates[i] - std::log(contest.microseconds[i]);
    shares[i] = std::exp(-4 * std::min(regrets[i], estimates[i] - lowest));
  }
  const double level = mean_by(shares, errors);
  const auto limited = [&](double error) { return std::clamp(error, -kLargeError, kLargeError); };
  std::vector<double> slopes(count);
  for (std::size_t i = 0; i < count; ++i)
    slopes[i] = 2 * shares[i] * (kRelative * limited(errors[i] - level) + kLevel * limited(level));
  for (const double temperature : kTemperatures) {
    std::vector<double> chances(count);
    for (std::size_t i = 0; i < count; ++i)
      chances[i] = std::exp((lowest - estimates[i]) / temperature);
    const double regret = mean_by(chances, regrets);
    for (std::size_t i = 0; i < count; ++i)
      slopes[i] += kRegret * chances[i] * (regret - regrets[i]) / temperature;
  }
  // Long calls are where the time goes, and a few percent there are no noise.
  for (double& slope : slopes) slope *= fastest > kLongCall ? 3 : 1;
  return slopes;
}

Slopes slopes_of(const Contest& contest, const Target& target, const Weights& weights,
                 std::size_t first) {
  constexpr double kNudge = 0.01;
  constexpr double kNegligible = 2e-3;
  const std::vector<double> estimates = log_estimates(contest, target, weights);
  const std::vector<double> by_estimate = slopes_of_loss(contest, estimates);
  Slopes slopes{};
  for (std::size_t i = first; i < kWeights.size(); ++i) {
    Weights nudged = weights;
    nudged.*kWeights[i].member *= std::exp(kNudge);
    for (std::size_t k = 0; k < estimates.size(); ++k) {
      if (std::abs(by_estimate[k]) < kNegligible) continue;
      const double moved = estimate_microseconds(*contest.kernels[k], contest.call, target, nudged);
      slopes[i] += by_estimate[k] * (std::log(moved) - estimates[k]) / kNudge;
    }
  }
  return slopes;
}

}  // namespace

std::vector<Contest> contests_of(const std::vector<TimedCase>& cases, const Target& target) {
  std::vector<Contest> contests;
  for (const auto& [calls, timings] : cases) {
    const Signature signature = problem_of(calls, calls.rows.back()).signature;
    const Bucket bucket = bucket_of(calls, calls.rows.back(), target);
    const std::vector<Schedule> possible = possible_schedules(signature, bucket, target);
    const std::size_t first = contests.size();
    for (const std::int64_t rows : calls.rows) {
      const Problem problem = problem_of(calls, rows);
      contests.push_back({.name = name_of_call(calls, rows),
                          .call = {problem.rows, problem.width, problem.axes.sizes[0]},
                          .kernels = {},
                          .microseconds = {},
                          .is_held_out = digest_of(to_line(calls)).low % 5 == 0});
    }
    for (const auto& [schedule, microseconds] : timings) {
      if (microseconds.empty() || std::ranges::find(possible, schedule) == possible.end()) continue;
      const auto kernel =
          std::make_shared<const KernelFacts>(signature, lower(signature, bucket, schedule));
      for (std::size_t i = 0; i < microseconds.size(); ++i) {
        contests[first + i].kernels.push_back(kernel);
        contests[first + i].microseconds.push_back(microseconds[i]);
      }
    }
  }
  std::erase_if(contests, [](const Contest& contest) { return contest.kernels.size() < 2; });
  return contests;
}

double regret_of(const Contest& contest, const Target& target, const Weights& weights) {
  const std::vector<double> estimates = log_estimates(contest, target, weights);
  return contest.microseconds[std::ranges::min_element(estimates) - estimates.begin()] /
         std::ranges::min(contest.microseconds);
}

std::vector<Regret> regrets_in_buckets(const std::vector<TimedCase>& cases, const Target& target) {
  std::vector<Regret> regrets;
  for (const auto& [calls, timings] : cases) {
    for (std::size_t i = 0; i < calls.rows.size(); ++i) {
      const std::int64_t rows = calls.rows[i];
      const Schedule chosen = choose_schedule(problem_of(calls, rows).signature,
                                              bucket_of(calls, rows, target), target);
      const auto own = std::ranges::find(timings, chosen, &Timing::schedule);
      if (own == timings.end() || own->microseconds.empty()) continue;
      double fastest = own->microseconds[i];
      for (const Timing& timing : timings) {
        if (!timing.microseconds.empty()) fastest = std::min(fastest, timing.microseconds[i]);
      }
      regrets.push_back({own->microseconds[i] / fastest, name_of_call(calls, rows)});
    }
  }
  return regrets;
}

// Adam, on the logarithms of the weights, so that they stay positive.
Weights fit(const std::vector<Contest>& contests, const Target& target, int steps,
            std::string_view first) {
  const std::size_t fixed =
      first.empty() ? 0 : std::ranges::find(kWeights, first, &NamedWeight::name) - kWeights.begin();
  if (fixed == kWeights.size()) fail_input("there is no weight {}", first);
  constexpr std::size_t kBatch = 64;
  constexpr double kFirstRate = 0.04;
  // Without it, a weight that the timings say little about would drift away.
  constexpr double kPull = 0.0003;
  std::vector<const Contest*> seen;
  for (const Contest& contest : contests) {
    if (!contest.is_held_out) seen.push_back(&contest);
  }
  if (seen.empty()) fail_input("there are no timings to fit to");
  std::mt19937_64 random(seen.size());
  const Weights start;
  Weights weights;
  Slopes mean{};
  Slopes square{};
  for (int step = 1; step <= steps; ++step) {
    std::vector<const Contest*> batch(kBatch);
    for (const Contest*& contest : batch) contest = seen[random() % seen.size()];
    std::vector<Slopes> slopes(kBatch);
    parallel_for(kBatch,
                 [&](std::size_t i) { slopes[i] = slopes_of(*batch[i], target, weights, fixed); });
    const double rate = kFirstRate * std::min(step / 20.0, 1.0) * (steps + 1 - step) / steps;
    for (std::size_t i = 0; i < kWeights.size(); ++i) {
      double slope = kPull * std::log(weights.*kWeights[i].member / start.*kWeights[i].member);
      for (const Slopes& each : slopes) slope += each[i] / kBatch;
      mean[i] += 0.1 * (slope - mean[i]);
      square[i] += std::max(0.02, 1.0 / step) * (slope * slope - square[i]);
      weights.*kWeights[i].member *= std::exp(-rate * mean[i] / (std::sqrt(square[i]) + 1e-4));
    }
  }
  return weights;
}

std::string with_values(std::string text, const Weights& weights) {
  for (const auto& [name, member] : kWeights) {
    const std::string opening = fmt::format("ROWJIT_WEIGHT({}, ", name);
    const std::size_t line = text.find('\n' + opening);
    if (line == std::string::npos) fail_input("the weight {} has no line", name);
    const std::size_t value = line + 1 + opening.size();
    text.replace(value, text.find(')', value) - value, fmt::format("{:.3g}", weights.*member));
  }
  return text;
}

}  // namespace rowjit::costs
