// Tuning records, as the commands take them.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/test.hpp"

namespace rowjit::test {
namespace {

// This text is how version 1 was first written, and must keep loading.
constexpr std::string_view kRecords = R"json({
  "version": 1,
  "tuned": [
    {
      "gpu": {"name": "Some GPU", "arch": "sm_80", "sm_count": 108},
      "op": "softmax",
      "program": ["input x", "t1 = exp(x - max(x))", "output y = t1 / sum(t1)"],
      "dtypes": ["f32", "f32"],
      "records": [
        {"widths": [3585, 4096], "layout": "aligned", "dense": true, "rows": "many",
         "schedule": {"strategy": "block", "access": "direct", "threads_per_row": 1024, "rows_per_block": 1, "row_turns": 1, "cluster_blocks": 1, "pack": 4, "trips": 1, "keep": true, "dependent_launch": false},
         "shapes": [[5000, 4096]], "before": 0.9, "after": 0.95},
        {"widths": [1001, 1100], "layout": "aligned", "dense": true, "rows": "many",
         "schedule": {"strategy": "block", "access": "direct", "threads_per_row": 64, "rows_per_block": 1, "row_turns": 1, "cluster_blocks": 1, "pack": 4, "trips": 5, "keep": true, "dependent_launch": false}}
      ]
    }
  ]
})json";

struct Records {
  TemporaryDirectory directory;

  Records() { directory.write("t.json", kRecords); }

  void write_changed(const std::string& from, const std::string& to) const {
    std::string text(kRecords);
    directory.write("t.json", text.replace(text.find(from), from.size(), to));
  }

  [[nodiscard]] Outcome explain(const std::string& arguments,
                                const std::string& prefix = "") const {
    return rowjit_command(directory, "explain softmax --json --no-builtin-tuning " + arguments,
                          prefix);
  }

  static nlohmann::json kernels(const Outcome& outcome) {
    return nlohmann::json::parse(outcome.out)["kernels"];
  }
};

}  // namespace

TEST_CASE_METHOD(Records, "explain says where each schedule came from") {
  const nlohmann::json tuned =
      kernels(explain("--shape 5000,4000 --arch sm_80 --tuning t.json"))[0];
  CHECK((tuned["origin"] == "tuned" && tuned["schedule"]["threads_per_row"] == 1024));
  CHECK(tuned["record"] == "'t.json', at tuned[0].records[0]");
  CHECK(kernels(explain("--shape 5000,4000 --arch sm_80", "ROWJIT_TUNING=t.json"))[0] == tuned);
  for (const std::string other :
       {"--shape 5,4000", "--shape 5000,4001", "--shape 5000,4000 --dtype f16"})
    CHECK(kernels(explain(other + " --arch sm_80 --tuning t.json"))[0]["origin"] == "heuristic");

  std::string ranges;
  for (const auto& kernel :
       kernels(explain("--shape 5000,N=1000..1104 --arch sm_80 --tuning t.json"))) {
    if (kernel["layout"] == "aligned") ranges += kernel["widths"].dump();
  }
  CHECK(ranges == "[897,1024][1001,1100][1025,1280]");
  shell(directory.path(), "sed 's/1001, 1100/1025, 1280/' t.json >u.json");
  const std::string call = "--shape 5000,1100 --arch sm_80 ";
  CHECK(kernels(explain(call + "--tuning t.json --tuning u.json"))[0]["widths"][1] == 1280);
  CHECK(kernels(explain(call + "--tuning u.json --tuning t.json"))[0]["widths"][1] == 1100);
}

TEST_CASE_METHOD(Records,
                 "a record for another GPU, or one that is not legal, is skipped with a warning") {
  const Outcome other = explain("--shape 5000,4000 --arch sm_90 --tuning t.json");
  CHECK(kernels(other)[0]["origin"] == "heuristic");
  check_contains(other.err, {"warning", "t.json", "2 records for Some GPU (sm_80, 108 SMs)"});
  directory.write("gpu.json", R"({"version": 1, "name": "Another", "arch": "sm_80", "sm_count": 108,
      "max_shared_bytes": 166912, "max_cluster_blocks": 1, "dependent_launch": false})");
  check_contains(explain("--shape 5000,4000 --target gpu.json --tuning t.json").err,
                 {"this GPU is Another"});

  for (const auto& [from, shape] :
       {std::pair{"\"trips\": 1", "5000,4000"}, {"\"trips\": 5", "5000,1100"}}) {
    write_changed(from, "\"trips\": 3");
    const Outcome illegal = explain(fmt::format("--shape {} --arch sm_80 --tuning t.json", shape));
    CHECK(kernels(illegal)[0]["origin"] == "heuristic");
    check_contains(illegal.err, {"warning", "tuned[0].records[", "not legal"});
  }
}

TEST_CASE_METHOD(Records, "check gives the file, the path and the nearest valid choice") {
  CHECK(rowjit_command(directory, "check t.json").status == 0);
  const auto refuses = [&](const std::string& from, const std::string& to,
                           std::initializer_list<std::string_view> parts) {
    write_changed(from, to);
    const Outcome outcome = rowjit_command(directory, "check t.json");
    CHECK(outcome.status == 2);
    check_contains(outcome.err, {"'t.json', at tuned[0]"});
    check_contains(outcome.err, parts);
  };
  refuses("\"trips\": 5", "\"trps\": 5", {"records[1].schedule", "did you mean 'trips'"});
  refuses("\"trips\": 5", "\"trips\": \"5\"", {"records[1].schedule.trips", "whole number"});
  refuses("\"trips\": 5", R"("trips": 5, "pack": 4)", {"records[1].schedule.pack", "twice"});
  refuses("\"trips\": 5", "\"trips\": 4", {"records[1].schedule", "nearest", "\"trips\":5"});
  refuses("\"aligned\"", "\"alined\"", {"records[0].layout", "'aligned'"});
  refuses("[1001, 1100]", "[3585, 4096]", {"records[1]", "already has a record"});
  refuses("max(x)", "max(z)", {"program", "unknown name 'z'"});
  refuses(R"(["f32", "f32"])", R"(["f32"])", {"dtypes", "2 inputs and outputs"});
  for (const auto& [from, to] : {std::pair{"tuned", "tunned"}, {"version", "verison"}}) {
    write_changed(from, to);
    check_contains(rowjit_command(directory, "check t", "mv t.json t;").err,
                   {fmt::format("did you mean '{}'", from)});
  }
}

TEST_CASE_METHOD(Records, "tune refuses a least gain that is no percentage") {
  for (const std::string gain : {"-1", "101", "nan"}) {
    const Outcome outcome = rowjit_command(directory, "tune w.json -o t.json --min-gain " + gain);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, {"--min-gain", "0 to 100", gain});
  }
}

TEST_CASE_METHOD(Records,
                 "precompile for an architecture makes the tuned kernel and the untuned one") {
  directory.write(
      "w.json",
      R"({"version": 1, "workloads": [{"op": "softmax", "dtypes": ["f32"], "shapes": [[5000, 4000]]}]})");
  check_contains(rowjit_command(directory, "precompile w.json --arch sm_80").out,
                 {"14 kernels compiled"});
  check_contains(rowjit_command(directory, "precompile w.json --arch sm_80 --tuning t.json").out,
                 {"1 kernels compiled and 14 already"});
  shell(directory.path(), R"(sed 's/Some/Other/; s/"keep": true/"keep": false/' t.json >u.json)");
  check_contains(
      rowjit_command(directory, "precompile w.json --arch sm_80 --tuning t.json --tuning u.json")
          .out,
      {"1 kernels compiled and 15 already"});
}

}  // namespace rowjit::test
