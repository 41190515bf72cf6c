#include "choose/flags.hpp"
#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

bool stages(const Schedule& schedule) { return schedule.access == Access::staged; }
bool stages_box(const Schedule& schedule) { return stages(schedule) && schedule.across_rows; }

const Op& centred_sum() {
  static const Op op = Op::parse(R"(
      input x
      input z: f32
      output y = x - mean(x) + z
      output above = x > z)");
  return op;
}

Call laid_out(const Dims& shape, const Dims& x, const Dims& z, const Dims& y) {
  Call call = planned(centred_sum(), DType::bf16, shape);
  call.bind("x", {nullptr, DType::bf16, shape, x}).bind("z", {nullptr, DType::f32, shape, z});
  return call.bind("y", {nullptr, DType::bf16, shape, y})
      .bind("above", {nullptr, DType::boolean, shape, y});
}

}  // namespace

TEST_CASE("a box takes operands that are contiguous along different axes", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [rows, width] : {std::pair<std::int64_t, std::int64_t>{48, 96}, {37, 93}}) {
    const Dims across{1, rows};
    const Dims along{width, 1};
    for (const auto& [x, z, y] : {std::tuple{across, along, along},
                                  {along, along, across},
                                  {Dims{1, -rows - 3}, Dims{0, 1}, Dims{width + 5, 1}},
                                  {across, Dims{2, 2 * rows}, Dims{2 * width, 2}}}) {
      for (const std::vector<int>& shifts : {std::vector<int>{}, {1, 2, 5, 9}}) {
        append(trials,
               only(in_every_style({.call = laid_out({rows, width}, x, z, y), .shifts = shifts},
                                   *backend),
                    stages_box));
      }
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("a tile of rows side by side goes on in the next image", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [pixels, gap] :
       {std::pair<std::int64_t, std::int64_t>{49, 0}, {48, 0}, {16, 3}}) {
    const std::int64_t width = 70;
    const Dims across{pixels * width + gap, 1, pixels};
    const Dims along{pixels * width + 8, width, 1};
    const Dims& y = pixels == 48 ? across : along;
    append(trials,
           only(in_every_style({.call = laid_out({5, pixels, width}, across, across, y)}, *backend),
                [](const Schedule& schedule) { return !schedule.keep; }));
  }
  // With more rows the blocks go along several runs of them, of which the last has empty tiles.
  const Op sums = Op::parse("input x\noutput y = x - max(x) + row\noutput total = sum_rows(x)");
  Trial many{.call = planned(sums, DType::f32, {87, 21, 24}, 1)};
  for (const Schedule& schedule : schedules_of(many, *backend)) {
    many.schedule = schedule;
    if (schedule.rows_per_block == 16 && schedule.threads() == 64 && schedule == shape_of(schedule))
      trials.push_back(many);
  }
  CHECK(trials.back().schedule->rows_per_block == 16);
  check_trials(trials, *backend);
}

TEST_CASE("a box takes few rows side by side, and short ones") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [rows, width] :
       {std::pair<std::int64_t, std::int64_t>{2, 700}, {3, 1501}, {10, 1500}, {333, 3}}) {
    const Dims across{rows * width + 1, 1, rows};
    const Dims along{rows * width, width, 1};
    for (const Dims& y : {across, rows > width ? along : Dims{2 * rows * width, 2 * width, 2}}) {
      append(trials,
             only(in_every_style({.call = laid_out({2, rows, width}, across, across, y)}, *backend),
                  stages_box));
    }
  }
  append(trials,
         only(in_every_style({.call = planned(Op::builtin("cumsum"), DType::f64, {701, 7}, 0),
                              .in_place = true},
                             *backend),
              stages_box));
  check_trials(trials, *backend);
}

TEST_CASE("a tile takes the groups of channels that share their pixels", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [groups, channels] : {std::pair<std::int64_t, std::int64_t>{12, 10}, {6, 4}}) {
    const Dims shape{2, 131, groups, channels};
    const Dims last{131 * groups * channels, groups * channels, channels, 1};
    const Dims first{131 * groups * channels, 1, 131 * channels, 131};
    for (const auto& [z, y] : {std::pair{Dims{0, 0, channels, 1}, last}, {first, first}}) {
      Call call = laid_out(shape, last, z, y);
      call.along_axes({1, 3});
      append(trials, only(in_every_style({.call = call}, *backend), [](const Schedule& schedule) {
               return stages_box(schedule) && !schedule.keep;
             }));
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("short rows with padding are staged one by one") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const std::int64_t width : {5, 77}) {
    const Trial trial{.call = laid_out({3, 23, width}, {29 * 80, 80, 1}, {width, 0, 1}, {}),
                      .shifts = {0, 1}};
    int lanes = 0;
    for (const Schedule& schedule : schedules_of(trial, *backend)) {
      if (!stages(schedule) || schedule.strategy != Strategy::warp || schedule.threads() != 64 ||
          std::exchange(lanes, schedule.threads_per_row) == schedule.threads_per_row)
        continue;
      trials.push_back(trial);
      trials.back().schedule = schedule;
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("packs may lie on two axes, and an input may have one value for a whole pack") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input x
      input scale
      input weight: f32 per column
      output y = (x - mean(x)) * scale + weight
      output positive = x > 0)");
  std::vector<Trial> trials;
  for (const auto& [inner, axes] : {std::pair{392, std::vector{1, 2}}, {392, {2}}, {49, {1, 2}}}) {
    Call call = planned(op, DType::bf16, {3, 5, inner});
    call.along_axes(axes).bind("scale", {nullptr, DType::bf16, {3, 5, 1}});
    call.bind("weight", {nullptr, DType::f32, axes.size() > 1 ? Dims{5, inner} : Dims{inner}});
    const bool is_packed = inner % 8 == 0;
    append(trials, only(in_every_style({.call = call}, *backend), [&](const Schedule& schedule) {
             return (schedule.access == Access::direct) == is_packed && !schedule.keep;
           }));
  }
  check_trials(trials, *backend);
}

TEST_CASE("inputs that rows share may be loaded early or late") {
  const auto backend = make_backend();
  const Op op = Op::parse(R"(
      input x
      input scale
      input weight: f32 per column
      output y = x * rsqrt(mean(x * x)) * scale + weight)");
  std::vector<Trial> trials;
  for (const auto& [width, middle] : {std::pair{1152, 1}, {1152, 5}, {1151, 1}}) {
    Call call = planned(op, DType::bf16, {3, 5, width});
    call.bind("x", {nullptr, DType::bf16, {3, 5, width}, {8 * width, width, 1}});
    call.bind("scale", {nullptr, DType::bf16, {3, middle, width}});
    append(trials, only(in_every_style({.call = call}, *backend),
                        [](const Schedule& schedule) { return schedule.loads != Loads::usual; }));
  }
  CHECK(
      std::ranges::any_of(trials, [](const Trial& t) { return t.schedule->loads == Loads::late; }));
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
