// Generated source and its plan, word for word. After a change that is meant, run the tests with
// ROWJIT_UPDATE_GOLDEN=1 and read the difference.
#include <cstdlib>

#include "choose/loads.hpp"
#include "common/test.hpp"
#include "ops/check.hpp"
#include "report/reports.hpp"
#include "runtime/pipeline.hpp"
#include "support/files.hpp"

namespace rowjit::test {
namespace {

void check_file(const std::string& name, const std::string& text) {
  const auto path = std::filesystem::path(ROWJIT_SOURCE_DIR) / "tests/golden" / name;
  if (std::getenv("ROWJIT_UPDATE_GOLDEN") != nullptr) write_file(path, text);
  CHECK(text == read_file(path));
}

void check_golden(const std::string& name, const Call& call, const Schedule& schedule) {
  const Problem problem = check_shapes(call);
  const Bucket bucket = classify(problem, target_named("sm_90"));
  const Kernel kernel =
      generate(problem.signature, bucket, with_usual_loads(schedule, problem.signature, bucket));
  check_file(name + ".cu.txt", kernel.generated);
  check_file(name + ".plan.txt", report::plan_text(problem.program(), kernel));
}

}  // namespace

TEST_CASE("a warp kernel") {
  check_golden("softmax_warp", planned("softmax", DType::f32, {1 << 20, 512}),
               {.threads_per_row = 32, .rows_per_block = 4, .pack = 4, .trips = 4, .keep = true});
}

TEST_CASE("a block kernel") {
  check_golden("log_softmax_block", planned("log_softmax", DType::f16, {1 << 20, 4096}),
               {.strategy = Strategy::block, .threads_per_row = 128, .pack = 8, .trips = 4});
}

TEST_CASE("a cluster kernel") {
  check_golden("softmax_cluster", planned("softmax", DType::bf16, {4096, 50257}),
               {.strategy = Strategy::cluster,
                .access = Access::staged,
                .threads_per_row = 256,
                .cluster_blocks = 8,
                .trips = 28,
                .keep = true,
                .dependent_launch = true});
}

TEST_CASE("picks in a warp") {
  check_golden("route_warp",
               CallPattern{Call(Op::builtin("route")).set("k", 8), DType::f32}.at({256, 256}),
               {.threads_per_row = 32, .rows_per_block = 4, .pack = 4, .trips = 2});
}

TEST_CASE("a sampler in a stream") {
  check_golden("sample_stream", planned("sample", DType::f32, {16, 128256}).set("top_k", 50),
               {.strategy = Strategy::stream,
                .threads_per_row = 256,
                .cluster_blocks = 8,
                .pack = 4,
                .trips = 4,
                .keep = true});
}

TEST_CASE("a scan over columns") {
  check_golden("cumsum_columns", planned(Op::builtin("cumsum"), DType::f32, {64, 256, 4096}, 1),
               {.strategy = Strategy::columns,
                .access = Access::staged,
                .threads_per_row = 8,
                .rows_per_block = 32,
                .pack = 32,
                .across_rows = true});
}

TEST_CASE("a causal kernel") {
  check_golden(
      "causal_block", planned("masked_softmax", DType::bf16, {64, 2048, 2048}).set("causal", true),
      {.strategy = Strategy::block, .threads_per_row = 64, .pack = 8, .trips = 4, .keep = true});
}

TEST_CASE("a kernel with sums across rows") {
  const Op op = Op::parse("input x\noutput y = x - mean(x)\noutput m = sum_rows(x) / sum_rows(1)");
  check_golden("row_sums_block", planned(op, DType::bf16, {1 << 20, 4096}),
               {.strategy = Strategy::block, .threads_per_row = 256, .pack = 8, .trips = 2});
}

TEST_CASE("a split kernel") {
  check_golden("logsumexp_split", planned("logsumexp", DType::f64, {64, 2097152}),
               {.strategy = Strategy::split, .threads_per_row = 256, .pack = 2, .trips = 4});
}

TEST_CASE("a relay kernel") {
  check_golden("softmax_relay", planned("softmax", DType::f32, {64, 2097152}),
               {.strategy = Strategy::relay, .threads_per_row = 256, .pack = 4, .trips = 8});
}

}  // namespace rowjit::test
