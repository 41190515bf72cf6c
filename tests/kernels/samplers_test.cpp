// A stream draws its tokens by its own steps, and every other strategy by the formula.
#include <cmath>
#include <memory>

#include "kernels/searched_rows.hpp"
#include "kernels/trial.hpp"

namespace rowjit::test {
namespace {

Values in_turn(const std::vector<double>& values, std::int64_t rows_for_each) {
  return [=](auto row, auto /*column*/) { return values[row / rows_for_each % values.size()]; };
}

// The trial in the general kernel, and then in streams, which must all give its first output.
std::vector<Trial> against_formula(Trial trial, const Backend& backend) {
  const auto wanted = std::make_shared<std::vector<double>>();
  trial.checked_share = 0;  // The comparison checks them all.
  trial.inspect = [=](const std::vector<double>& tokens) {
    if (wanted->empty()) *wanted = tokens;
    equals (*wanted)(tokens);
  };
  std::vector<Trial> trials{trial};
  trials.front().is_general = true;
  append(trials, only(in_every_style(trial, backend),
                      [](const Schedule& each) { return each.strategy == Strategy::stream; }));
  trials.push_back(trial);
  return trials;
}

}  // namespace

TEST_CASE("a stream draws the formula's tokens, with any settings", "[slow][sanitize]") {
  const auto backend = make_backend();
  const std::int64_t rows = kSearchedRows * (backend->is_fast() ? 15 : 5);
  const std::int64_t width = backend->is_fast() ? 8200 : 2100;
  std::vector<Trial> trials;
  for (const std::vector<std::string>& operands :
       {std::vector<std::string>{"temperature", "top_k", "top_p", "min_p"},
        {"temperature"},
        {"temperature", "top_p"}}) {
    const DType dtype = trials.empty() ? DType::f32 : DType::bf16;
    const CallPattern pattern{Call(Op::builtin("sample")).set("seed", 7), dtype, {}, {}, operands};
    append(trials, against_formula(
                       {.call = pattern.at({rows, width + std::ssize(operands) % 2}),
                        .values = searched_rows(width),
                        .given = {{"temperature", in_turn({1, 0.7, 0, 3, 0.01}, 1)},
                                  {"top_k", in_turn({50, 0, 1, 142, 143, 1000, 1e6}, 1)},
                                  {"top_p", in_turn({0.9, 1, 0.3, 0, 0.999}, kSearchedRows)},
                                  {"min_p", in_turn({0, 0, 0.05, 0, 1, 0, 0.5, 0, 0, 0, 0}, 1)}}},
                       *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a program may draw from any values, and go on from the token") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const char* text : {R"(
           input x
           input w per column
           token = sample(x + w, top_k=20, top_p=0.9)
           output rank_and_token = sum(x > take(x, token)) * width + token
           output mean = sum(softmax(x + w) * x))",
                           R"(
           input x
           first = sample(x, temperature=max(abs(x)) / 8)
           output both = sample(where(col == first, -inf, x), min_p=0.1) * width + first
           output y = where(col == first, 0, x))"}) {
    append(trials,
           against_formula({.call = planned(Op::parse(text), DType::f32, {9, 1096})}, *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("a stream finds the formula's cutoffs", "[sanitize]") {
  const auto backend = make_backend();
  const Op op = Op::parse("input x\ninput k: i64 per row\noutput y = cutoff(x, 1, k)");
  const std::int64_t width = backend->is_fast() ? 20000 : 2100;
  check_trials(against_formula({.call = planned(op, DType::f32, {5 * kSearchedRows, width}),
                                .values = searched_rows(width),
                                .given = {{"k", in_turn({0, 7, 142, 143, 1e6}, 1)}}},
                               *backend),
               *backend);
}

}  // namespace rowjit::test
