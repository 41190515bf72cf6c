#include <nlohmann/json.hpp>

#include "cli/npy.hpp"
#include "common/test.hpp"
#include "config/tuning_json.hpp"

namespace rowjit::test {

TEST_CASE("run --check on the GPU, with the environment's cache, dump and log") {
  require_gpu();
  const TemporaryDirectory directory;
  const std::string arguments = "run softmax --shape 5,50257 --dtype bf16 --check --output y=y.npy";
  const Outcome cold = rowjit_command(directory, arguments, "ROWJIT_LOG=1 ROWJIT_DUMP_DIR=dump");
  CHECK(cold.status == 0);
  check_contains(cold.err, {"running on the GPU", "compiled rowjit_softmax_bf16", "251285 values"});
  CHECK(cli::read_npy(directory / "y.npy").shape == Dims{5, 50257});
  CHECK(entries_of(directory / "dump").size() == 1);
  check_contains(rowjit_command(directory, arguments, "ROWJIT_LOG=1").err, {"in the disk cache"});
}

TEST_CASE("without NVRTC a run fails, and does not fall back to the CPU") {
  require_gpu();
  const TemporaryDirectory directory;
  const Outcome outcome =
      rowjit_command(directory, "run softmax --shape 5,7 --output y=y.npy", "ROWJIT_NVRTC=none.so");
  CHECK(outcome.status == 1);
  check_contains(outcome.err, {"cannot load NVRTC from 'none.so'"});
  CHECK(entries_of(directory.path()).empty());
}

TEST_CASE("tune writes records that an engine runs, and leaves the cache alone") {
  require_gpu();
  const TemporaryDirectory directory;
  directory.write("p.rj", "input x\noutput y = x - mean(x)\noutput s = sum_rows(x)");
  directory.write("w.json", R"({"version": 1, "workloads": [
      {"op": "softmax", "dtypes": ["f16"], "shapes": [[3, 1005]],
       "tune": {"pin": {"threads_per_row": 512}, "edges": [1000, 1010]}},
      {"op": "p.rj", "dtypes": ["f32"], "shapes": [[4, 100, 64]], "axis": 1, "tune": {"candidates": 4}}]})");
  const Outcome tuned = rowjit_command(directory, "tune w.json -o t.json");
  INFO(tuned.err);
  CHECK((tuned.status == 0 && tuned.err.find("candidates failed") == std::string::npos));
  check_contains(tuned.out, {"widths 1001 to 1010", "pinned", "aligned_columns"});
  CHECK_FALSE(std::filesystem::exists(directory / "cache"));
  CHECK(rowjit_command(directory, "check t.json").status == 0);
  check_contains(rowjit_command(directory, "tune w.json -o t.json").out, {"earlier"});
  check_contains(rowjit_command(directory, "run softmax --shape 3,1009 --dtype f16 --check",
                                "ROWJIT_TUNING=t.json ROWJIT_LOG=1")
                     .err,
                 {"compiled rowjit_softmax_f16_block_1010", "check passed"});

  directory.write("one.json", R"({"version": 1, "workloads": [{"op": "cumsum", "dtypes": ["f32"],
      "shapes": [[4, 100]], "tune": {"candidates": 1}}]})");
  CHECK(rowjit_command(directory, "tune one.json -o u.json --min-gain 0").status == 0);
  CHECK(read_tuning(directory / "u.json").empty());
}

TEST_CASE("bench checks and times each call, or says that memory ran out") {
  require_gpu();
  const TemporaryDirectory directory;
  const auto workload = [&](const std::string& shapes) {
    directory.write("w.json", R"({"version": 1, "workloads": [
        {"op": "logsumexp", "dtypes": ["f16", "f64"], "shapes": )" +
                                  shapes + "}]}");
  };
  workload("[[64, 129], [3, 0]]");
  check_contains(
      rowjit_command(directory,
                     "bench rms_norm --shape 16,4096 --dtype bf16 --with weight --backward")
          .out,
      {"rms_norm_backward", "[16, 4096]", "ok"});
  const Outcome outcome = rowjit_command(directory, "bench w.json --json");
  REQUIRE(outcome.status == 0);
  const nlohmann::json results = nlohmann::json::parse(outcome.out)["results"];
  REQUIRE(results.size() == 4);
  for (const nlohmann::json& result : results) {
    CHECK(result["correct"] == true);
    CHECK((result["us"] > 0 && result["plain_us"] > 0 && result["copy_us"] > 0));
  }
  check_contains(rowjit_command(directory, "bench w.json").out, {"[64, 129]", "geometric mean"});

  workload("[[1000000000, 4096]]");
  const Outcome huge = rowjit_command(directory, "bench w.json");
  CHECK(huge.status == 1);
  check_contains(huge.err, {"out of memory"});
}

}  // namespace rowjit::test
