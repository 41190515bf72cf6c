#include "kernels/trial.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

// In the schedule of the fewest trips, and in that of the most. Short rows that start anywhere may
// have buckets of their own.
void add_both(std::vector<Trial>& trials, const Trial& trial, const Backend& backend) {
  const std::vector<Schedule> schedules = schedules_of(trial, backend);
  for (const Schedule& schedule : {schedules.front(), schedules.back()}) {
    if (check_shapes(trial.call).width > 256) REQUIRE(schedule.strategy == Strategy::flat);
    trials.push_back(trial);
    trials.back().schedule = schedule;
  }
}

}  // namespace

TEST_CASE("flat kernels take any width at any address", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const char* text :
       {"input a\ninput b\noutput y = a * sigmoid(a) * b\noutput positive = a > 0",
        "input a\ninput b: f32 per column\noutput y = a + b",
        "input a\ninput b per row\ninput c per column\noutput y = where(col < 5, a * b, c + col)\n"
        "output twice = 2 * b"}) {
    for (const Dims& shape : {Dims{1, 1}, Dims{301, 3}, Dims{33, 24}, Dims{19, 77}, Dims{7, 259},
                              Dims{3, 1024}, Dims{2, 1032}, Dims{3, 4911}}) {
      for (const std::vector<int>& shifts : {std::vector<int>{}, {3, 3, 3, 3}, {1, 0, 6, 2}}) {
        add_both(trials, {.call = planned(Op::parse(text), DType::bf16, shape), .shifts = shifts},
                 *backend);
      }
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("flat kernels take padded and broadcast rows, in place too") {
  const auto backend = make_backend();
  const Op op = Op::parse("input a\ninput b\ninput c per column\noutput y = a * b - c");
  std::vector<Trial> trials;
  for (const DType dtype : {DType::f16, DType::f64}) {
    for (const auto& [width, pitch] : {std::pair{277, 280}, {72, 88}, {1, 3}}) {
      Call call = planned(op, dtype, {3, 5, width});
      const Tensor padded{nullptr, dtype, {3, 5, width}, {7 * pitch, pitch, 1}};
      call.bind("a", padded).bind("b", {nullptr, dtype, {3, 1, width}});
      add_both(trials, {.call = call}, *backend);
      add_both(trials, {.call = call.bind("y", padded), .in_place = true}, *backend);
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("a shifted tile draws the same bits as any other") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\noutput y = where(uniform() < 0.5, x, 0)");
  std::vector<Trial> trials;
  for (const int shift : {0, 1, 2, 7}) {
    Call call = planned(op, DType::bf16, {5, 259});
    call.set("seed", 7).set("offset", 11);
    add_both(trials, {.call = call, .shifts = {shift, shift}}, *backend);
    add_both(
        trials,
        {.call = call.bind("y", {nullptr, DType::bf16, {5, 259}, {261, 1}}), .shifts = {0, shift}},
        *backend);
  }
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
