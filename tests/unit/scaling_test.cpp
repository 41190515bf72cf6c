// The largest legal inputs take neither a deep stack nor quadratic time.
#include <fmt/core.h>

#include <ctime>

#include "common/test.hpp"
#include "config/tuning_json.hpp"
#include "config/workload.hpp"
#include "ops/check.hpp"
#include "runtime/pipeline.hpp"
#include "support/text.hpp"
#include "tune/jobs.hpp"

namespace rowjit::test {
namespace {

std::string chain(std::string_view step, int links) {
  std::string text = "input x\ninput s per row\nv0 = x\n";
  for (int i = 1; i <= links; ++i)
    text +=
        fmt::format("v{} = {}\n", i, fmt::format(fmt::runtime(step), fmt::format("v{}", i - 1)));
  return text + fmt::format("output y = v{}\n", links);
}

// Eight times the input would take 64 times as long if the time were quadratic. This is the
// processor's time, which other work on the machine does not change.
void check_linear_time(int size, const std::function<void(int)>& work) {
  const auto ticks = [&](int count) {
    const std::clock_t start = std::clock();
    work(count);
    return static_cast<double>(std::clock() - start);
  };
  const double small = ticks(size / 8);
  CHECK(ticks(size) < 20 * small);
}

std::string repeated(int count, const std::function<std::string(int)>& item) {
  std::vector<std::string> items;
  items.reserve(count);
  for (int i = 0; i < count; ++i) items.push_back(item(i));
  return join(items, ",\n");
}

}  // namespace

TEST_CASE("a chain of 4000 nodes gives a kernel on a stack of 512 KiB") {
  const std::vector<std::string> forward{chain("{0} + x", 4000), chain("{0} * s + 1", 2000),
                                         chain("{0} - max({0})", 300)};
  // With their gradients, these are as long as a program may be.
  const std::vector<std::string> differentiated{chain("relu({0})", 1000), chain("{0} * 1.5", 1300),
                                                chain("where(x > 0, {0}, 0)", 1300),
                                                chain("{0} + max(x)", 1300)};
  std::vector<std::string> sources;
  on_small_stack([&] {
    for (const std::string& text : forward)
      sources.push_back(kernel_source(planned(Op::parse(text), DType::f32, {4, 8}), "sm_90"));
    for (const std::string& text : differentiated)
      sources.push_back(
          kernel_source(planned(Op::parse(text).backward(), DType::f32, {4, 8}), "sm_90"));
    Op::parse("input x\noutput y = " + std::string(199, '(') + "x" + std::string(199, ')'));
  });
  REQUIRE(sources.size() == 7);
  for (const std::string& source : sources) check_contains(source, {"__global__"});
}

TEST_CASE("a workload is read in linear time") {
  const TemporaryDirectory directory;
  check_linear_time(100000, [&](int count) {
    const std::string entries = repeated(count, [](int) { return "{}"; });
    const auto file =
        directory.write("w.json", R"({"version": 1, "workloads": [)" + entries + "]}");
    check_bad_input([&] { read_workload(file); }, {"workloads[0]", "'op' is missing"});
  });
}

TEST_CASE("tuning records are read and applied in linear time") {
  const TemporaryDirectory directory;
  const Signature signature = check_shapes(planned("softmax", DType::f32, {1, 1})).signature;
  check_linear_time(16000, [&](int count) {
    const std::string records = repeated(count, [](int i) {
      return fmt::format(
          R"({{"widths": [{0}, {0}], "layout": "strided", "dense": false, "rows": "many",
          "schedule": {{"strategy": "split", "access": "scalar", "threads_per_row": 64, "pack": 1,
          "trips": 4, "rows_per_block": 1, "row_turns": 1, "cluster_blocks": 1, "keep": false,
          "dependent_launch": true}}}})",
          1000 + i);
    });
    const auto file = directory.write("t.json", R"json({"version": 1, "tuned": [{"op": "softmax",
        "gpu": {"name": "", "arch": "sm_90", "sm_count": 132}, "dtypes": ["f32", "f32"],
        "program": ["input x", "t1 = exp(x - max(x))", "output y = t1 / sum(t1)"], "records": [)json" +
                                                    records + "]}]}");
    const TuningRecords read = read_tuning(file);
    CHECK(merge_tuning(file, read).size() == read.size());
    OwnBuckets own;
    for (const TuningRecord& record : read) own.add(record.signature, record.bucket);
    int found = 0;
    for (const TuningRecord& record : read)
      found += own.bucket_of(signature, record.bucket) == record.bucket;
    CHECK(found == count);
  });
}

TEST_CASE("a workload's own edges take linear time") {
  const TemporaryDirectory directory;
  check_linear_time(3000, [&](int count) {
    const auto file = directory.write(
        "w.json", fmt::format(R"({{"version": 1, "workloads": [{{"op": "cumsum", "dtypes": ["f32"],
            "shapes": [[1, "N=1..{}"]], "tune": {{"edges": [{}]}}}}]}})",
                              count, repeated(count + 1, [](int i) { return std::to_string(i); })));
    CHECK(std::ssize(tuning_jobs(read_tunable_workload(file), target_named("sm_75"))) == count);
  });
}

TEST_CASE("a later bucket takes only its own widths from an earlier one") {
  const Signature signature = check_shapes(planned("softmax", DType::f32, {1, 1})).signature;
  OwnBuckets own;
  for (const Bucket& bucket : {Bucket{10, 90}, Bucket{30, 40}, Bucket{35, 60}, Bucket{85, 99}})
    own.add(signature, bucket);
  const std::map<std::int64_t, std::int64_t> first_of_bucket{{9, -1},  {10, 10}, {29, 10}, {30, 30},
                                                             {34, 30}, {35, 35}, {60, 35}, {61, 10},
                                                             {84, 10}, {85, 85}, {100, -1}};
  for (const auto& [width, first] : first_of_bucket)
    CHECK(own.bucket_of(signature, {width, width}).value_or(Bucket{-1}).first_width == first);
}

}  // namespace rowjit::test
