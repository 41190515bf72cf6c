// Buckets by the size of a call, and the records that name them.
#include <set>

#include "choose/candidates.hpp"
#include "common/test.hpp"
#include "config/tuning_json.hpp"
#include "runtime/reachable.hpp"

namespace rowjit::test {
namespace {

struct SizedCalls {
  Target target = target_named("sm_90");
  Planning planning{target};

  static Problem with_rows(std::int64_t rows, std::int64_t width = 4096) {
    return check_shapes(planned("softmax", DType::f32, {rows, width}));
  }

  [[nodiscard]] int threads_for(std::int64_t rows, std::int64_t width = 4096) const {
    const Kernel kernel = generate(with_rows(rows, width), planning);
    return kernel.record.empty() ? 0 : kernel.module.schedule.threads_per_row;
  }

  // Each record has the keys of its size, and a number of threads to tell it by.
  void load(const std::vector<std::pair<std::string, int>>& records) {
    std::string text;
    for (const auto& [size, threads] : records) {
      text += fmt::format(
          R"({}{{"widths": [3585, 4096], "layout": "aligned", "dense": true, {}, "schedule": {{
          "strategy": "block", "access": "direct", "threads_per_row": {}, "rows_per_block": 1,
          "row_turns": 1, "cluster_blocks": 1, "pack": 4, "trips": {}, "keep": true,
          "dependent_launch": true}}}})",
          text.empty() ? "" : ",", size, threads, 1024 / threads);
    }
    const auto file = directory.write(
        "t.json", R"json({"version": 2, "tuned": [{"op": "softmax", "dtypes": ["f32", "f32"],
        "gpu": {"name": "Some GPU", "arch": "sm_90", "sm_count": 132},
        "program": ["input x", "t1 = exp(x - max(x))", "output y = t1 / sum(t1)"],
        "records": [)json" +
                      text + "]}]}");
    merge_tuning(file, read_tuning(file));  // So that what is read has been written too.
    planning.add_records(read_tuning(file));
  }

  TemporaryDirectory directory;
};

}  // namespace

TEST_CASE_METHOD(SizedCalls, "the volume follows the bytes, the SMs and the L2 cache") {
  const auto volume = [&](std::int64_t rows) { return planning.bucket_of(with_rows(rows)).volume; };
  CHECK((volume(1) == Volume::tiny && volume(33) == Volume::tiny));
  CHECK((volume(34) == Volume::wave && volume(264) == Volume::wave));
  CHECK((volume(265) == Volume::cached && volume(3200) == Volume::cached));
  CHECK(volume(3201) == Volume::streaming);
  planning.target.l2_bytes /= 2;
  CHECK((volume(1600) == Volume::cached && volume(1601) == Volume::streaming));
}

TEST_CASE_METHOD(SizedCalls, "a record without a volume serves all its volumes") {
  load({{R"("rows": "many")", 64}, {R"("rows": "many", "volume": "cached")", 128}});
  CHECK((threads_for(9) == 0 && threads_for(999) == 128 && threads_for(99999) == 64));
  load({{R"("rows": "many")", 256}});
  CHECK((threads_for(999) == 256 && threads_for(99999) == 256));
}

TEST_CASE_METHOD(SizedCalls, "a record may name a range of rows") {
  load({{R"("rows": [100, 400])", 64},
        {R"("rows": [128, 128])", 128},
        {R"("rows": [9000, null])", 512},
        {R"("rows": "few")", 256}});
  for (const auto& [rows, threads] :
       {std::pair{99, 256}, {100, 64}, {128, 128}, {400, 64}, {401, 0}, {9000, 512}})
    CHECK(threads_for(rows) == threads);
  CHECK(threads_for(128, 3584) == 0);

  const CallPattern pattern{Call(Op::builtin("softmax")), DType::f32,
                            parse_shape("B=90..500,4096")};
  std::set<Bucket> met;
  for (std::int64_t rows = 90; rows <= 500; ++rows) met.insert(planning.bucket_of(with_rows(rows)));
  const std::vector<Bucket> listed = reachable_buckets(pattern, planning);
  CHECK((met.size() == 4 && met == std::set(listed.begin(), listed.end())));

  check_bad_input([&] { load({{R"("rows": [9, 8])", 64}}); }, {"rows[1]", "from 9"});
  check_bad_input([&] { load({{R"("rows": [9])", 64}}); }, {"the first number of rows"});
  check_bad_input([&] { load({{R"("rows": [1, 9], "volume": "tiny")", 64}}); }, {"no volume"});
}

TEST_CASE_METHOD(SizedCalls, "a later file overrides a range of rows, in its own calls only") {
  load({{R"("rows": [100, 400])", 64}});
  load({{R"("rows": "few")", 256}});
  for (const auto& [rows, threads] : {std::pair{100, 256}, {264, 256}, {265, 64}, {401, 0}})
    CHECK(threads_for(rows) == threads);
  load({{R"("rows": [128, 128])", 128}});
  CHECK((threads_for(128) == 128 && threads_for(129) == 256));
}

TEST_CASE_METHOD(SizedCalls, "buckets that choose the same schedule share a kernel") {
  load({{R"("rows": "few")", 256}, {R"("rows": "many")", 256}});
  const std::vector<Kernel> kernels =
      generate_all({Call(Op::builtin("softmax")), DType::f32, parse_shape("B,4096")}, planning);
  REQUIRE(kernels.size() == 1);
  CHECK(kernels[0].other_buckets.size() == 3);
}

TEST_CASE_METHOD(SizedCalls, "a family reaches every volume of rows that are not held on chip") {
  const CallPattern pattern{Call(Op::builtin("softmax")), DType::f32,
                            parse_shape("B=1..40,N=400000..40000000")};
  std::set<Bucket> met;
  for (std::int64_t rows = 1; rows <= 40; ++rows) {
    for (std::int64_t width = 400000; width < 40000000; width += width / 9)
      met.insert({planning.bucket_of(with_rows(rows, width & -4)),
                  planning.bucket_of(with_rows(rows, width | 1))});
  }
  const std::vector<Bucket> listed = reachable_buckets(pattern, planning);
  CHECK(met == std::set(listed.begin(), listed.end()));
}

TEST_CASE_METHOD(SizedCalls, "at most 350 kernels serve an op, and 8 an elementwise program") {
  const auto count = [&](const Op& op, DType dtype, const std::vector<std::string>& operands = {}) {
    const CallPattern pattern{Call(op), dtype, parse_shape("B,N=1..262144"), {}, operands};
    return generate_all(pattern, planning).size();
  };
  CHECK(count(Op::builtin("softmax"), DType::f32) <= 350);
  CHECK(count(Op::builtin("layer_norm"), DType::bf16) <= 350);
  CHECK(count(Op::builtin("softmax"), DType::bf16) <= 350);
  CHECK(count(Op::builtin("rms_norm"), DType::bf16, {"weight"}) <= 350);
  CHECK(count(Op::builtin("layer_norm").backward(), DType::bf16, {"weight"}) <= 350);
  CHECK(count(Op::parse("input a\ninput b\noutput y = a * sigmoid(a) * b"), DType::bf16) <= 8);
  CHECK(count(Op::parse("input x\ninput b per column\noutput y = tanh(x + b)"), DType::bf16) <= 8);
}

}  // namespace rowjit::test
