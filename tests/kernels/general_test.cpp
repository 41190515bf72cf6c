#include "kernels/trial.hpp"

namespace rowjit::test {

TEST_CASE("the general kernel takes any width and layout") {
  const auto backend = make_backend();
  const Op mixed = Op::parse(R"(
      input x
      output y = cumsum(x - mean(x)) * (row + 1)
      output count = sum(x > 0) + 1
      output total = sum_rows(x))");
  std::vector<Trial> trials;
  for (const Op& op : {Op::builtin("softmax"), Op::builtin("logsumexp"), mixed}) {
    for (const Dims& shape :
         {Dims{}, Dims{3, 0}, Dims{9, 1}, Dims{2, 1024}, Dims{2, 1025}, Dims{2, 7001}})
      trials.push_back(
          {.call = planned(op, DType::bf16, shape), .is_general = true, .shifts = {1}});
    trials.push_back({.call = planned(op, DType::bf16, {2, 33, 16}, 1), .is_general = true});
    trials.push_back(
        {.call =
             planned(op, DType::bf16, {3, 50}).bind("x", {nullptr, DType::bf16, {3, 50}, {0, -2}}),
         .is_general = true});
  }
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
