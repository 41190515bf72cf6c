// Calls with a list of axes: their shapes, their rows, and the buckets of their families.
#include <numeric>
#include <set>

#include "common/test.hpp"
#include "ops/check.hpp"
#include "rowjit/rowjit.h"
#include "runtime/reachable.hpp"

namespace rowjit::test {
namespace {

CallPattern over_axes(std::string_view op, const std::vector<int>& axes,
                      std::string_view shape = "scalar") {
  return {Call(Op::builtin(op)).along_axes(axes), DType::bf16, parse_shape(shape)};
}

// Every shape of a family whose names all differ.
std::vector<Dims> members_of(const SymbolicShape& shape) {
  std::vector<Dims> members(1);
  for (const Dimension& dimension : shape) {
    std::vector<Dims> longer;
    for (const Dims& start : members) {
      for (std::int64_t size = dimension.first; size <= dimension.last; ++size)
        longer.emplace_back(start).push_back(size);
    }
    members = std::move(longer);
  }
  return members;
}

std::set<std::string> listed_buckets(const CallPattern& pattern, const Target& target) {
  std::set<std::string> listed;
  for (const Bucket& bucket : reachable_buckets(pattern, target)) listed.insert(to_string(bucket));
  return listed;
}

std::set<std::string> met_buckets(const CallPattern& pattern, const Target& target) {
  std::set<std::string> met;
  for (const Dims& sizes : members_of(pattern.shape)) {
    const Problem problem = check_shapes(pattern.at(sizes));
    if (!problem.has_nothing_to_write()) met.insert(to_string(Planning(target).bucket_of(problem)));
  }
  return met;
}

}  // namespace

TEST_CASE("a list of axes gives the shapes of the outputs and of the weights") {
  CallPattern pattern = over_axes("logsumexp", {-1, 0, 2});
  CHECK(pattern.at({2, 3, 4, 5}).outputs()[0].shape == Dims{3});
  pattern.call.set("keepdim", true);
  CHECK(pattern.at({2, 3, 4, 5}).outputs()[0].shape == Dims{1, 3, 1, 1});

  Call norm = over_axes("layer_norm", {3, 1}).at({2, 3, 4, 5});
  CHECK(check_shapes(norm.bind("weight", {nullptr, DType::f32, {3, 5}})).width == 15);
  check_bad_input(
      [&] {
        check_shapes(norm.bind("weight", {nullptr, DType::f32, {15}}));
      },
      {"'weight'", "must be [3, 5]"});
}

TEST_CASE("a norm takes the later axes too, unless it is given a list") {
  CallPattern pattern = over_axes("rms_norm", {1});
  CHECK(check_shapes(pattern.at({2, 3, 4})).width == 3);
  CHECK((pattern.call.axis() == 1 && pattern.call.axes().size() == 1));
  CHECK(pattern.call.along(1).axes().empty());
  CHECK(check_shapes(pattern.at({2, 3, 4})).width == 12);
}

TEST_CASE("reduced axes merge where their strides allow") {
  const auto layout_with = [](const Dims& shape, const Dims& strides) {
    Call call = over_axes("logsumexp", {0, 2, 3}).at(shape);
    return form_of(check_shapes(call.bind("x", {nullptr, DType::bf16, shape, strides}))).layout;
  };
  CHECK(layout_with({2, 32, 4, 4}, {}) == Layout::scattered);
  CHECK(layout_with({1, 32, 4, 4}, {}) == Layout::aligned);
  CHECK(layout_with({2, 32, 4, 4}, {512, 1, 128, 32}) == Layout::aligned_columns);
}

TEST_CASE("wrong lists of axes are refused") {
  const auto refuses = [](const std::vector<int>& axes,
                          std::initializer_list<std::string_view> parts) {
    for (const char* op : {"softmax", "layer_norm", "dropout"})
      check_bad_input([&] { check_shapes(over_axes(op, axes).at({2, 3, 4})); }, parts);
  };
  refuses({}, {"list of axes is empty"});
  refuses({0, 0}, {"[0, 0]", "axis 0 twice"});
  refuses({2, 0, -1}, {"[2, 0, -1]", "axis 2 twice", "rank 3"});
  refuses({0, 3}, {"axis 3", "[-3, 2]"});
  refuses({0, -4}, {"axis -4", "[-3, 2]"});
  refuses(std::vector<int>(9), {"9 axes", "at most 8"});
}

TEST_CASE("the C interface takes a list of axes") {
  rowjit_op* op = nullptr;
  rowjit_call* call = nullptr;
  REQUIRE(rowjit_op_parse("input x\noutput y = sum(x)", "total", &op) == ROWJIT_OK);
  REQUIRE(rowjit_call_create(op, &call) == ROWJIT_OK);
  CHECK(rowjit_call_along_axes(call, 2, nullptr) == ROWJIT_ERROR_INPUT);
  check_contains(rowjit_last_error(), {"'axes' is null"});
  CHECK(rowjit_call_along_axes(call, 0, nullptr) == ROWJIT_ERROR_INPUT);
  check_contains(rowjit_last_error(), {"empty"});

  std::array<double, 12> x{};
  std::iota(x.begin(), x.end(), 0);
  std::array<double, 3> y{};
  const std::array<std::int64_t, 3> shape{2, 3, 2};
  const std::array axes{0, -1};
  CHECK((rowjit_call_along_axes(call, axes.size(), axes.data()) |
         rowjit_call_bind(call, "x", x.data(), ROWJIT_F64, 3, shape.data(), nullptr) |
         rowjit_call_bind(call, "y", y.data(), ROWJIT_F64, 1, &shape[1], nullptr)) == ROWJIT_OK);
  CHECK(rowjit_interpret(call) == ROWJIT_OK);
  CHECK(y == std::array{14.0, 22.0, 30.0});
  rowjit_call_destroy(call);
  rowjit_op_destroy(op);
}

TEST_CASE("a family with a list of axes reaches the buckets of all its calls") {
  const Target target = typical_target(90, 2);
  for (const char* op : {"logsumexp", "layer_norm"}) {
    for (const std::vector<int>& axes :
         {std::vector{0, 2, 3}, {0, 2}, {1, 3}, {0, 1}, {1, 2}, {2, 3}, {0, 3}, {0, 1, 2, 3}}) {
      for (const char* shape : {"8,32,7,7", "1,32,8,8", "8,1,16,1", "40,300,1,1", "0,3,4,5"}) {
        INFO(op << " of " << shape << " from axis " << axes.front() << " to " << axes.back());
        const CallPattern pattern = over_axes(op, axes, shape);
        CHECK(listed_buckets(pattern, target) == met_buckets(pattern, target));
      }
      for (const char* shape : {"N=1..2,C=1..17,H=1..2,W=1..8", "N=0..2,C=15..17,30,W=31..40"}) {
        INFO(op << " of " << shape << " from axis " << axes.front() << " to " << axes.back());
        const CallPattern pattern = over_axes(op, axes, shape);
        CHECK(std::ranges::includes(listed_buckets(pattern, target), met_buckets(pattern, target)));
      }
    }
  }
  // Where only the rows vary, no bucket is one too many.
  const CallPattern channels = over_axes("logsumexp", {0, 2, 3}, "8,C=1..600,5,5");
  CHECK(listed_buckets(channels, target) == met_buckets(channels, target));
  const auto unbounded = reachable_buckets(over_axes("softmax", {0, 2}, "N,C,W"), target);
  const Problem huge = check_shapes(over_axes("softmax", {0, 2}).at({999, 999, 9999}));
  CHECK(std::ranges::count(unbounded, Planning(target).bucket_of(huge)) == 1);
}

TEST_CASE("a layout class with a list of axes reaches views and broadcast operands") {
  const Target target = typical_target(90, 2);
  const Dims shape{4, 32, 6, 8};
  const auto reaches = [&](const std::vector<int>& axes, LayoutClass layout, const Dims& strides) {
    CallPattern pattern = over_axes("logsumexp", axes, "4,32,6,8");
    const Call call = pattern.at(shape).bind("x", {nullptr, DType::bf16, shape, strides});
    pattern.layout = layout;
    return listed_buckets(pattern, target)
        .contains(to_string(Planning(target).bucket_of(check_shapes(call))));
  };
  const Dims channels_last{1536, 1, 256, 32};
  CHECK(reaches({0, 2, 3}, LayoutClass::strided, channels_last));
  CHECK_FALSE(reaches({0, 2, 3}, LayoutClass::dense, channels_last));
  CHECK(reaches({0, 2, 3}, LayoutClass::aligned, {48, 192, 8, 1}));
  CHECK(reaches({2, 3}, LayoutClass::aligned, {256, 8, 0, 1}));
  CHECK_FALSE(reaches({2, 3}, LayoutClass::dense, {256, 8, 0, 1}));
}

}  // namespace rowjit::test
