#include <cmath>

#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

bool streams(const Schedule& schedule) { return schedule.strategy == Strategy::stream; }

}  // namespace

TEST_CASE("a stream takes each phase in a loop of its own", "[sanitize]") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input p
      input q
      input scale per row
      e = exp(p - max(p))
      share = e / sum(e)
      mixed = sum(share * q) * scale
      output dp = share * (q - mixed)
      output total: f32 = sum_rows(mixed))");
  std::vector<Trial> trials;
  for (const std::int64_t width : {5000, 5003}) {
    append(trials,
           only(in_every_style({.call = planned(op, DType::bf16, {3, width}), .in_place = true},
                               *backend),
                streams));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a stream merges chunks that are all infinite") {
  const auto backend = make_backend();
  const Values values = [](auto row, auto column) -> double {
    if (row == 0 || (row == 1 && column < 4000)) return -INFINITY;
    return row == 2 && column == 2500 ? INFINITY : 30 * std::sin(column);
  };
  std::vector<Trial> trials;
  for (const auto& [shape, axis] : {std::pair{Dims{4, 4504}, 1}, {Dims{4503, 17}, 0}}) {
    const Call call = planned(Op::builtin("logsumexp"), DType::f32, shape, axis);
    append(trials, only(in_every_style({.call = call, .values = values}, *backend), streams));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a chain carries a scan through several groups of chunks", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const char* scan : {"cumsum(x > 0)", "suffix_sum(x)"}) {
    const Op op = Op::parse(std::string("input x\noutput y: f32 = ") + scan);
    Trial trial{.call = planned(op, DType::f32, {2, backend->is_fast() ? 1500001 : 50001})};
    const std::vector<Schedule> schedules = schedules_of(trial, *backend);
    const auto shortest = std::ranges::find(schedules, Strategy::chain, &Schedule::strategy);
    REQUIRE(shortest != schedules.end());
    REQUIRE(2 * shortest->threads() * shortest->columns_per_block() < 50001);
    trial.schedule = *shortest;
    trials.push_back(trial);
  }
  check_trials(trials, *backend);
}

TEST_CASE("an argmax is the first of equal maxima, or the first NaN, in every style") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput at = argmax(x)\noutput most = max(x)");
  const Values values = [](auto row, auto column) -> double {
    switch (row % 4) {
      case 0:
        return -INFINITY;
      case 1:
        return column >= 1234 && column % 7 == 2 ? 5 : std::sin(column);
      case 2:
        return column == 3 ? INFINITY : (column == 1500 || column == 1977 ? NAN : 1);
      default:
        return column == 1999 ? -1 : -2;
    }
  };
  std::vector<Trial> trials;
  for (const auto& [shape, axis] : {std::pair{Dims{4, 2000}, 1}, {Dims{2000, 20}, 0}}) {
    append(trials, in_every_style({.call = planned(op, DType::f16, shape, axis),
                                   .values = values,
                                   .checked_share = 0.5,
                                   .inspect = equals({0, 1234, 1500, 1999}, 0, true)},
                                  *backend));
  }
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
