#include <algorithm>
#include <bit>
#include <set>

#include "common/test.hpp"
#include "ops/check.hpp"
#include "ops/definition.hpp"
#include "runtime/pipeline.hpp"
#include "runtime/reachable.hpp"
#include "support/dtype.hpp"

namespace rowjit::test {
namespace {

Kernel softmax_kernel(const Dims& shape, std::string_view arch = "sm_90") {
  return generate(check_shapes(planned("softmax", DType::f32, shape)), target_named(arch));
}

}  // namespace

TEST_CASE("a max and its sum of exponentials share a phase, whoever wrote them") {
  Builder builder;
  const Value x = builder.input("x");
  const Value z = x * x;
  builder.output("matched", sum(exp(z - max(z))) + min(x));
  builder.output("unmatched", sum(exp(x - max(z))));
  const Program program = builder.build("test").definition().write({});

  const std::vector<Phase> phases = find_phases(program, true);
  REQUIRE(phases.size() == 2);
  CHECK(phases[0].reductions.size() == 2);
  CHECK(phases[0].rescaled.size() == 1);
  CHECK(phases[1].reductions.size() == 1);
  CHECK(find_phases(program, false).at(1).reductions.size() == 2);
}

TEST_CASE("at most 128 kernels serve many rows of any width up to 262144") {
  for (const DType dtype : kFloatDTypes) {
    CHECK(softmax_buckets(dtype, target_named("sm_90"), "16777216", "N=1..262144").size() <= 128);
  }
}

TEST_CASE("a symbolic shape gives exactly the buckets that its calls fall into") {
  const Target target = typical_target(90, 2);
  for (const auto& [axis, a, b, c] : {std::tuple{2, "1", "B=1..9", "N=0..3000"},
                                      {2, "2", "N=3..700", "N"},
                                      {0, "21", "H=3..5", "W=3..7"},
                                      {0, "N=20..30", "H=1..23", "W=9..13"},
                                      {1, "B=1..2", "N=1..70", "C=1..40"},
                                      {1, "1", "N=2000..2100", "C=250..260"}}) {
    const CallPattern pattern{
        Call(Op::builtin("softmax")).along(axis), DType::bf16,
        make_shape({parse_dimension(a), parse_dimension(b), parse_dimension(c)})};
    const SymbolicShape& shape = pattern.shape;
    std::set<std::string> met;
    int strays = 0;
    for (std::int64_t i = shape[0].first; i <= shape[0].last; ++i) {
      for (std::int64_t j = shape[1].first; j <= shape[1].last; ++j) {
        for (std::int64_t k = shape[2].first; k <= shape[2].last; ++k) {
          if (k == 0 || (shape[1].name == shape[2].name && j != k)) continue;
          const Problem problem = check_shapes(pattern.at({i, j, k}));
          const Bucket bucket = Planning(target).bucket_of(problem);
          if (problem.width < bucket.first_width || problem.width > bucket.last_width) ++strays;
          met.insert(to_string(bucket));
        }
      }
    }
    std::set<std::string> listed;
    for (const Bucket& bucket : reachable_buckets(pattern, target))
      listed.insert(to_string(bucket));
    CHECK(strays == 0);
    CHECK(listed == met);
  }
}

TEST_CASE("a layout class reaches the buckets of all tensors that it takes in") {
  const Target target = typical_target(90, 2);
  CallPattern pattern{Call(Op::builtin("softmax")), DType::f32, parse_shape("B=1..300,N=64")};
  const auto reaches = [&](std::int64_t offset, const Dims& shape, const Dims& strides) {
    Call call = pattern.at(shape).bind("y", {nullptr, DType::f32, shape, strides});
    call.bind("x", {std::bit_cast<void*>(offset), DType::f32, shape, strides});
    return std::ranges::count(reachable_buckets(pattern, target),
                              Planning(target).bucket_of(check_shapes(call))) == 1;
  };
  for (const auto& [name, level] :
       {std::pair{"Dense", 0}, {"aligned", 1}, {"contiguous", 2}, {"strided", 3}}) {
    pattern.layout = parse_layout_class(name);
    CHECK(reaches(0, {300, 64}, {64, 1}));
    CHECK(reaches(0, {3, 64}, {128, 1}) == (level >= 1));
    CHECK(reaches(4, {300, 64}, {64, 1}) == (level >= 2));
    CHECK(reaches(0, {2, 64}, {200, 2}) == (level >= 3));
    CHECK(reaches(0, {256, 64}, {1, 256}) == (level >= 3));
    CHECK(reaches(0, {17, 64}, {1, 17}) == (level >= 3));
    const Bucket typical = classify(check_shapes(pattern.at({9, 64})), target);
    CHECK(typical.is_dense == (level == 0));
    CHECK(name_of(typical.layout) == (level == 0 ? "aligned" : name));
  }
  check_bad_input([] { parse_layout_class("alined"); }, {"'alined'", "aligned"});
}

TEST_CASE("every bucket of every target has a schedule within the target's limits") {
  for (const Target& target : known_targets()) {
    const Call call = planned("softmax", kFloatDTypes[target.arch % 4], {1, 1});
    const Signature signature = check_shapes(call).signature;
    const std::vector<Bucket> buckets = softmax_buckets(signature.dtypes[0], target, "B", "N");
    std::set<std::string> names;
    std::set<std::pair<Bucket, Schedule>> kernels;
    for (const Bucket& bucket : buckets) {
      const Kernel kernel = generate(signature, bucket, target);
      const Schedule& schedule = kernel.module.schedule;
      INFO(target.arch << ": " << to_string(bucket) << ": " << to_string(schedule));
      names.insert(kernel.name);
      kernels.emplace(bucket.without_size(), schedule);
      CHECK(schedule.threads() <= 1024);
      CHECK(schedule.cluster_blocks <= target.max_cluster_blocks);
      CHECK(schedule.dependent_launch == target.dependent_launch);
      CHECK(kernel.module.shared_bytes <= static_cast<std::size_t>(target.max_shared_bytes));
      CHECK((!schedule.holds_whole_rows() ||
             schedule.columns_per_block() * schedule.cluster_blocks >= bucket.last_width));
    }
    CHECK(names.size() == kernels.size());
  }
}

TEST_CASE("the strategy follows the width, and few long rows are spread out") {
  CHECK(softmax_kernel({1 << 20, 128}).module.schedule.strategy == Strategy::warp);
  CHECK(softmax_kernel({1 << 20, 4096}).module.schedule.strategy == Strategy::block);
  CHECK(softmax_kernel({4096, 128256}).module.schedule.strategy == Strategy::cluster);
  CHECK(softmax_kernel({4096, 128256}, "sm_80").module.schedule.strategy == Strategy::relay);
  CHECK(softmax_kernel({64, 2097152}).module.schedule.strategy == Strategy::relay);
  CHECK(softmax_kernel({1, 2097152}).module.launches.size() == 3);
  CHECK(softmax_kernel({1, 32000}).module.schedule.cluster_blocks >= 8);
}

TEST_CASE("a scan of a few rows side by side moves them together, without bank conflicts") {
  const Target target = target_named("sm_90");
  const Call call = planned(Op::builtin("cumsum"), DType::bf16, {8192, 512, 4}, 1);
  const Schedule schedule = generate(check_shapes(call), target).module.schedule;
  CHECK(schedule.across_rows);
  CHECK(schedule.access == Access::staged);
  CHECK(schedule.pack % 2 == 1);
}

TEST_CASE("a large elementwise call is not a case of few rows, although it is one row") {
  const Target target = target_named("sm_90");
  const Problem problem = check_shapes(planned("normal", DType::f32, {16384, 16384}));
  CHECK(problem.rows == 1);
  CHECK_FALSE(classify(problem, target).few_rows);
  CHECK(rows_in(problem.signature, classify(problem, target), problem.width, target).first == 1);
}

TEST_CASE("an operand off its alignment changes the bucket") {
  alignas(16) std::array<float, 16> memory{};
  Call call = planned("softmax", DType::f32, {1, 8});
  const auto layout = [&] { return classify(check_shapes(call), target_named("sm_90")).layout; };
  call.bind("y", {&memory[4], DType::f32, {1, 8}});
  CHECK(layout() == Layout::aligned);
  call.bind("y", {&memory[5], DType::f32, {1, 8}});
  CHECK(layout() == Layout::contiguous);
}

TEST_CASE("a GPU that is not in the table gets the limits of the one before it") {
  CHECK(typical_target(90, 132) == target_named("SM90"));
  CHECK(typical_target(121, 48).max_cluster_blocks == 8);
  CHECK(typical_target(87, 16).max_cluster_blocks == 1);
  CHECK(target_named("sm_87").max_shared_bytes == 163 * 1024);
  CHECK(typical_target(88, 16).max_shared_bytes == 99 * 1024);
  check_error(Error::Cause::environment, [] { typical_target(70, 80); }, {"sm_70", "sm_75"});
  check_bad_input([] { target_named("sm_91"); }, {"'sm_91'", "sm_75, sm_80"});
}

}  // namespace rowjit::test
