// Plans, checks and times many schedules of many calls. See docs/cost-model.md.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "bench/costs/fit.hpp"
#include "bench/costs/measure.hpp"
#include "bench/costs/plan.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/parallel.hpp"

namespace rowjit::costs {
namespace {

void print_plan(const std::vector<TimedCase>& cases, std::size_t count, const Target& target) {
  std::vector<std::vector<Schedule>> plans(cases.size());
  parallel_for(cases.size(), [&](std::size_t i) { plans[i] = plan_case(cases[i], count, target); });
  for (std::size_t i = 0; i < cases.size(); ++i) {
    std::cout << to_line(cases[i].calls) << '\n';
    for (const Schedule& schedule : plans[i]) std::cout << to_fields(schedule) << '\n';
  }
}

void print_regrets(std::string_view which, std::vector<Regret> regrets) {
  if (regrets.empty()) return;
  std::ranges::sort(regrets, {}, &Regret::ratio);
  double sum = 0;
  for (const Regret& regret : regrets) sum += regret.ratio;
  std::cout << fmt::format(
      "{} calls {}: mean regret {:.3f}, 95th percentile {:.2f}, worst {:.2f} ({})\n",
      regrets.size(), which, sum / static_cast<double>(regrets.size()),
      regrets[regrets.size() * 95 / 100].ratio, regrets.back().ratio, regrets.back().call);
}

void print_regrets(const std::vector<Contest>& contests, const Target& target,
                   const Weights& weights) {
  for (const bool is_held_out : {false, true}) {
    std::vector<Regret> regrets;
    for (const Contest& contest : contests) {
      if (contest.is_held_out == is_held_out)
        regrets.push_back({regret_of(contest, target, weights), contest.name});
    }
    print_regrets(is_held_out ? "held out" : "fitted to", std::move(regrets));
  }
}

void judge(const std::vector<TimedCase>& cases, const Target& target) {
  print_regrets(contests_of(cases, target), target, {});
  print_regrets("with their buckets' schedules", regrets_in_buckets(cases, target));
}

void refit(const std::vector<TimedCase>& cases, const std::filesystem::path& weights_file,
           int steps, std::string_view first, const Target& target) {
  const std::string text = read_file(weights_file);
  const std::vector<Contest> contests = contests_of(cases, target);
  const Weights weights = fit(contests, target, steps, first);
  write_file(weights_file, with_values(text, weights));
  print_regrets(contests, target, weights);
}

int run(int argc, char** argv) {
  CLI::App app("Plans, checks and times many schedules of many calls.");
  app.require_subcommand(1);
  std::string file;
  std::string arch = "sm_90";
  std::string cubins;
  std::string results;
  std::string first_weight;
  std::size_t count = 40;
  int steps = 1000;
  Share share;
  const auto add_command = [&](const char* name, const char* summary) {
    CLI::App* command = app.add_subcommand(name, summary);
    command->add_option("file", file, "A plan, or timings")->required();
    return command;
  };
  CLI::App* plan = add_command("plan", "Print more schedules to time for each case");
  plan->add_option("--count", count, "How many for each");
  CLI::App* compile = add_command("compile", "Compile the schedules of a plan");
  CLI::App* check = add_command("check", "Check a schedule of each style on the GPU");
  CLI::App* time = add_command("time", "Time the schedules of a plan on the GPU");
  for (CLI::App* command : {compile, check, time})
    command->add_option("cubins", cubins, "A folder for compiled kernels")->required();
  time->add_option("results", results, "The file to add the timings to")->required();
  for (CLI::App* command : {compile, check}) {
    command->add_option("--share", share.index, "Which of the processes this is, from 0");
    command->add_option("--of", share.count, "How many there are")->check(CLI::PositiveNumber);
  }
  CLI::App* fit = add_command("fit", "Fit the cost model to timings, and print its regret");
  fit->add_option("weights", results, "The file of weights to rewrite")->required();
  fit->add_option("--steps", steps, "How many");
  fit->add_option("--from", first_weight,
                  "A weight; those before it in the file keep their values");
  CLI::App* regret = add_command("regret", "Print the regret of the weights that are built in");
  for (CLI::App* command : {plan, compile, fit, regret})
    command->add_option("--arch", arch, "The GPU");
  CLI11_PARSE(app, argc, argv);

  const std::vector<TimedCase> cases = read_timings(file);
  if (*plan) print_plan(cases, count, target_named(arch));
  if (*compile) compile_plan(cases, cubins, share, target_named(arch));
  if (*time) time_plan(cases, cubins, results);
  if (*fit) refit(cases, results, steps, first_weight, target_named(arch));
  if (*regret) judge(cases, target_named(arch));
  return *check && !check_plan(cases, cubins, share) ? 1 : 0;
}

}  // namespace
}  // namespace rowjit::costs

int main(int argc, char** argv) {
  try {
    return rowjit::costs::run(argc, argv);
  } catch (const std::exception& error) {
    rowjit::log_line(error.what());
    return 1;
  }
}
