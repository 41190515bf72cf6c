#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/searched_rows.hpp"
#include "kernels/trial.hpp"
#include "support/dtype.hpp"

namespace rowjit::test {
namespace {

Call top_k_call(DType dtype, const Dims& shape, int k, int axis = -1) {
  return CallPattern{Call(Op::builtin("top_k")).set("k", k).along(axis), dtype}.at(shape);
}

Call route_call(const Dims& shape, int k, const std::function<void(Call&)>& set = {},
                const std::vector<std::string>& operands = {}) {
  Call call(Op::builtin("route"));
  call.set("k", k);
  if (set) set(call);
  return CallPattern{call, DType::f32, {}, {}, operands}.at(shape);
}

Values table_of(const std::vector<std::vector<double>>& rows) {
  return [=](auto row, auto column) { return rows[row][column]; };
}

}  // namespace

TEST_CASE("top_k is exact in every style, whatever the rows hold", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [dtype, width, k] : {std::tuple{DType::f32, 256, 8}, {DType::bf16, 4099, 50}}) {
    append(trials, in_every_style({.call = top_k_call(dtype, {kSearchedRows, width}, k),
                                   .values = searched_rows(width),
                                   .checked_share = 1},
                                  *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("top_k takes any k at any width", "[slow]") {
  const auto backend = make_backend();
  std::vector<std::pair<int, int>> sizes{{1, 1},     {3, 3},     {7, 2},       {40, 33},
                                         {128, 128}, {900, 129}, {2048, 2048}, {9000, 600}};
  if (backend->is_fast()) {
    for (const int width : {64, 160, 1000, 4096, 32000, 50257, 128256, 500001}) {
      for (const int k : {1, 5, 20, 64, 200, 568, 569, 1024, 2048}) {
        if (k <= width) sizes.emplace_back(width, k);
      }
    }
  }
  std::vector<Trial> trials;
  trials.reserve(sizes.size());
  for (const auto& [width, k] : sizes) {
    trials.push_back(
        {.call = top_k_call(kFloatDTypes[trials.size() % 4], {kSearchedRows, width}, k),
         .as_many_rows = trials.size() % 3 == 0,
         .values = searched_rows(width),
         .checked_share = 1});
  }
  check_trials(trials, *backend);
}

TEST_CASE("top_k in any layout, in the general kernel, and without clusters") {
  const auto backend = make_backend();
  std::vector<Trial> trials{
      {.call = top_k_call(DType::f32, {3, 70, 32}, 5, 1)},
      {.call = top_k_call(DType::f16, {5000, 3}, 20, 0)},
      {.call =
           top_k_call(DType::f32, {4, 96}, 3).bind("x", {nullptr, DType::f32, {4, 96}, {100, -1}})},
      {.call = top_k_call(DType::f32, {4, 96}, 3)
                   .bind("indices", {nullptr, DType::i32, {4, 3}, {1, 5}})},
      {.call = top_k_call(DType::f64, {3, 2500}, 300), .is_general = true},
      {.call = top_k_call(DType::f32, {3, 5}, 5), .is_general = true},
      {.call = top_k_call(DType::f32, {2, 40000}, 50), .target = target_named("sm_80")},
      {.call = top_k_call(DType::f32, {2, 4000}, 50), .is_batch_invariant = true, .shifts = {1}}};
  for (Trial& trial : trials) trial.checked_share = 1;
  check_trials(trials, *backend);
}

TEST_CASE("of equal values top_k takes the lower columns") {
  const auto backend = make_backend();
  check_trials(in_every_style({.call = top_k_call(DType::f32, {1, 512}, 3),
                               .values = [](auto /*row*/, auto column) { return column == 300; },
                               .inspect = equals({300, 0, 1}),
                               .inspected = "indices"},
                              *backend),
               *backend);
}

TEST_CASE("picks can be computed on, reduced, scanned and scattered", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const char* text : {R"(
           input x
           input w per column
           best = top_k(x + w, 40)
           p = take(softmax(x), best)
           output share = cumsum(p) / sum(p) + pick_index(best)
           output rest = suffix_sum(p) * prod(1 + p)
           output least = min(take(w, best)))",
                           R"(
           input x
           input at: i64 per pick=5
           input g per pick=5
           output y = x + scatter(g * take(x, at % width), at)
           output total = sum_rows(max(g)))",
                           R"(
           input x
           input n: i64
           first = top_k(n, 3)
           output second = top_k(where(x < min(take(x, first)), x, -inf), 2)
           output y = where(x >= cutoff(x, 1, 9), x - max(take(n, first)), 0))"}) {
    append(trials,
           in_every_style({.call = planned(Op::parse(text), DType::f32, {5, 1096})}, *backend));
  }
  check_trials(trials, *backend);
}

TEST_CASE("the gradients of top_k and route") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const char* name : {"top_k", "route"}) {
    for (const std::int64_t width : {64, 5000}) {
      const CallPattern pattern{Call(Op::builtin(name).backward()).set("k", 6), DType::f32};
      trials.push_back({.call = pattern.at({7, width})});
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("route with each scoring, with a bias, and with groups") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const auto& [experts, groups] : {std::pair{256, 8}, {160, 8}, {60, 1}, {6, 3}}) {
    for (const bool has_bias : {false, true}) {
      const auto set = [&, groups = groups](Call& call) {
        call.set("groups", groups).set("top_groups", (groups + 1) / 2).set("scale", 2.5);
        call.set("scoring", trials.size() % 3 == 0 ? "softmax" : "sigmoid");
        call.set("normalize", trials.size() % 4 < 2);
      };
      const std::vector<std::string> operands(has_bias ? 1 : 0, "bias");
      trials.push_back(
          {.call = route_call({33, experts}, experts > 8 ? 8 : 2, set, operands), .scale = 1});
    }
  }
  check_trials(trials, *backend);
}

TEST_CASE("route never names an expert twice, nor one of a dropped group") {
  const auto backend = make_backend();
  const double nan = std::nan("");
  const Trial with_nan{.call = route_call({2, 3}, 2),
                       .values = table_of({{nan, nan, nan}, {1, 3, 2}}),
                       .checked_share = 0.5};
  const auto one_group = [](Call& call) { call.set("scoring", "sigmoid").set("groups", 2); };
  const Trial grouped{.call = route_call({1, 4}, 2, one_group, {"bias"}),
                      .values = table_of({{0, 0, 0, 0}}),
                      .given = {{"bias", table_of({{-0.6, -0.7, -2, -2}})}},
                      .checked_share = 0};
  std::vector<Trial> trials{with_nan, with_nan, grouped, grouped};
  trials[0].inspect = equals({0.731059, 0.268941}, 2);
  trials[1].inspect = equals({0, 1, 1, 2});
  trials[2].inspect = equals({0.5, 0.5});
  trials[3].inspect = equals({0, 1});
  trials[1].inspected = trials[3].inspected = "indices";
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
