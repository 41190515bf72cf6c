// The cost model against the timings that are kept with it, and the tool that fits it.
#include <algorithm>
#include <numeric>

#include "bench/costs/fit.hpp"
#include "choose/heuristic.hpp"
#include "common/test.hpp"
#include "support/files.hpp"

namespace rowjit::test {
namespace {

const std::filesystem::path kRoot = ROWJIT_SOURCE_DIR;

std::vector<costs::TimedCase> h100_timings() {
  return costs::read_timings(kRoot / "tools/bench/costs/h100.timings");
}

std::vector<double> held_out_regrets(const std::vector<costs::Contest>& contests,
                                     const Weights& weights) {
  std::vector<double> regrets;
  for (const costs::Contest& contest : contests) {
    if (contest.is_held_out) regrets.push_back(regret_of(contest, target_named("sm_90"), weights));
  }
  std::ranges::sort(regrets);
  return regrets;
}

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

TEST_CASE("the cost model chooses well in calls that it was not fitted to") {
  constexpr double kMostMeanRegret = 1.065;
  const std::vector<costs::Contest> contests = contests_of(h100_timings(), target_named("sm_90"));
  const std::vector<double> regrets = held_out_regrets(contests, {});
  REQUIRE(regrets.size() > 500);
  CHECK(mean_of(regrets) < kMostMeanRegret);
  CHECK(regrets[regrets.size() * 95 / 100] < 1.28);

  Weights without_instructions;
  without_instructions.instruction = without_instructions.instruction_wait = 0;
  CHECK(mean_of(held_out_regrets(contests, without_instructions)) > kMostMeanRegret);
}

TEST_CASE("it also chooses well among the ways to search") {
  const Target target = target_named("sm_90");
  const auto timings = costs::read_timings(kRoot / "tools/bench/costs/h100_searches.timings");
  const std::vector<double> regrets = held_out_regrets(contests_of(timings, target), {});
  REQUIRE(regrets.size() > 30);
  CHECK(mean_of(regrets) < 1.065);
}

TEST_CASE("a call's regret in its bucket is that of the schedule which it gets") {
  const Target target = target_named("sm_90");
  const costs::Case calls = h100_timings().front().calls;
  costs::TimedCase timed{calls};
  timed.calls.rows = {calls.rows.back()};
  const Signature signature = costs::problem_of(calls, calls.rows.back()).signature;
  const Bucket bucket = costs::bucket_of(calls, calls.rows.back(), target);
  timed.timings.push_back({ranked_schedules(signature, bucket, target).back(), {2}});
  CHECK(costs::regrets_in_buckets({timed}, target).empty());

  timed.timings.push_back({choose_schedule(signature, bucket, target), {3}});
  const std::vector<costs::Regret> regrets = costs::regrets_in_buckets({timed}, target);
  REQUIRE(regrets.size() == 1);
  CHECK(regrets[0].ratio == 1.5);
}

TEST_CASE("a fit follows the timings of another GPU") {
  const Target target = target_named("sm_90");
  std::vector<costs::TimedCase> cases = h100_timings();
  cases.resize(4);
  std::vector<costs::Contest> contests = contests_of(cases, target);
  Weights other;
  other.memory_byte *= 2;
  for (costs::Contest& contest : contests) {
    contest.is_held_out = false;
    for (std::size_t i = 0; i < contest.kernels.size(); ++i)
      contest.microseconds[i] =
          estimate_microseconds(*contest.kernels[i], contest.call, target, other);
  }
  const costs::Contest& largest = contests.back();
  const double estimate =
      estimate_microseconds(*largest.kernels[0], largest.call, target, fit(contests, target, 80));
  CHECK(std::abs(estimate / largest.microseconds[0] - 1) < 0.15);
}

TEST_CASE("a fit rewrites only the values in the file of weights") {
  const std::string text = read_file(kRoot / "src/choose/weights.def");
  CHECK(costs::with_values(text, {}) == text);
  check_contains(costs::with_values(text, {.launch = 12.5}), {"ROWJIT_WEIGHT(launch, 12.5)  //"});
  check_bad_input([] { return costs::with_values("", {}); }, {"launch", "has no line"});
}

TEST_CASE("a wrong file of timings is refused with its line") {
  const TemporaryDirectory directory;
  const auto read = [&](const std::string& text) {
    directory.write("t", text);
    return costs::read_timings(directory.path() / "t");
  };
  const std::string start = "case softmax f32 contiguous 64 0 : 1 9\r\n";
  CHECK(read(start + "warp direct 16 8 1 1 4 1 1 1 0 1 0 4 usual : 1.5 2\r\n")[0]
            .timings[0]
            .microseconds == std::vector{1.5, 2.0});
  check_bad_input([&] { read(start + "wrap direct 16 8 1 1 4 1 1 1 0 1 0 4 usual : 1 2"); },
                  {":2:", "'wrap'", "strategy"});
  check_bad_input([&] { read("case softmax f32 contiguous 64 : 1"); }, {":1:", "colon"});
}

}  // namespace rowjit::test
