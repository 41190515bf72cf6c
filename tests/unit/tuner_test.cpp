// The tuner on an injected timer, whose times are a function of the schedule and the shape.
#include "tune/tuner.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <random>
#include <set>

#include "common/test.hpp"
#include "config/tuning_json.hpp"
#include "runtime/reachable.hpp"
#include "support/files.hpp"
#include "tune/probes.hpp"

namespace rowjit::test {
namespace {

using Status = BucketOutcome::Status;

struct FakeTimer : Timer {
  // The heuristic's schedule has rank 0.
  std::function<double(std::size_t rank, const Problem&)> time = [](auto, auto&) { return 1.0; };
  std::function<bool(std::size_t rank, const Problem&)> is_wrong = [](auto, auto&) {
    return false;
  };
  double noise = 0;

  std::deque<const TuningJob*> expected;
  const TuningJob* job = nullptr;
  int opened = 0;
  std::map<std::size_t, int> samples_by_rank;
  std::mt19937 random{1};

  [[nodiscard]] std::size_t rank_of(const Schedule& schedule) const {
    if (schedule == job->baseline) return 0;
    const auto own = std::ranges::find(job->candidates, schedule);
    return 1 + (own - job->candidates.begin()) -
           std::count(job->candidates.begin(), own, job->baseline);
  }

  void expect(const TuningJob& next) override { expected.push_back(&next); }
  void open(const TuningJob& next) override {
    if (expected.at(0) != &next) throw std::logic_error("the job was not expected");
    expected.pop_front();
    job = &next;
    ++opened;
  }
  std::string fault(const Schedule& schedule, const Problem& probe) override {
    return is_wrong(rank_of(schedule), probe) ? "wrong" : "";
  }
  std::vector<std::vector<double>> seconds(const std::vector<Schedule>& schedules,
                                           const Problem& probe, int samples) override {
    std::vector<std::vector<double>> all(schedules.size(), std::vector<double>(samples));
    for (std::size_t i = 0; i < all.size(); ++i) {
      samples_by_rank[rank_of(schedules[i])] += samples;
      for (double& sample : all[i]) {
        sample = time(rank_of(schedules[i]), probe) *
                 (1 + std::uniform_real_distribution<>(-noise, noise)(random));
      }
    }
    return all;
  }
  double untuned_seconds(const Problem& /*probe*/) override { return 0.25; }
  double copy_seconds(const Problem& /*probe*/) override { return 0.5; }
};

struct Tuning {
  TemporaryDirectory directory;
  FakeTimer timer;
  TunerOptions options{.output = directory / "tuned.json",
                       .gpu = {target_named("sm_90"), "Some GPU"}};

  [[nodiscard]] Workload workload(const std::string& shapes, const std::string& request = "{}",
                                  const std::string& more = "") const {
    return read_tunable_workload(directory.write(
        "w.json", R"({"version": 1, )" + more +
                      R"("workloads": [{"op": "softmax", "dtypes": ["f32"], "shapes": [)" + shapes +
                      "], \"tune\": " + request + "}]}"));
  }

  std::vector<BucketOutcome> run(const std::string& shapes, const std::string& request = "{}",
                                 const std::string& more = "") {
    timer.expected.clear();
    return tune(last = workload(shapes, request, more), timer, options);
  }

  // The rank of the schedule that one shape's bucket gets in a new file.
  std::size_t winner() {
    std::filesystem::remove(options.output);
    const BucketOutcome outcome = run("[5000, 4000]").at(0);
    const std::vector<TuningJob> jobs = tuning_jobs(last, options.gpu.target);
    timer.job = jobs.data();
    return timer.rank_of(outcome.record.schedule);
  }

  Workload last;
};

}  // namespace

TEST_CASE_METHOD(Tuning, "the fastest schedule wins, and clear losers are dropped early") {
  timer.time = [](std::size_t rank, auto&) {
    return rank == 7 ? 0.8 : (rank == 2 ? 0.9 : 1 + 0.1 * double(rank));
  };
  CHECK(winner() == 7);
  CHECK(timer.samples_by_rank[5] * 10 < timer.samples_by_rank[7]);
  const TuningRecord record = read_tuning(options.output).at(0);
  CHECK((record.before == 0.5 && record.after == 0.625 && record.shapes.size() == 1));
  CHECK(to_string(record.bucket) == "widths 3585 to 4096, dense, aligned, many rows (streaming)");
}

TEST_CASE_METHOD(Tuning, "another way to load is among the candidates, and its win is stored") {
  timer.time = [&](std::size_t rank, auto&) {
    const auto other =
        std::ranges::find(timer.job->candidates, false, &Schedule::branch_after_loads);
    return other != timer.job->candidates.end() && rank == timer.rank_of(*other) ? 0.8 : 1;
  };
  const Schedule won =
      run("[5000, 4000]", R"({"search": {"access": "direct"}})").at(0).record.schedule;
  CHECK_FALSE(won.branch_after_loads);
  CHECK(read_tuning(options.output).at(0).schedule == won);
}

TEST_CASE_METHOD(Tuning, "the heuristic stays unless a win is beyond the noise") {
  timer.time = [](std::size_t rank, auto&) { return rank == 3 ? 0.998 : 1; };
  CHECK(winner() == 0);
  timer.time = [](std::size_t rank, auto&) { return rank == 3 ? 0.98 : 1; };
  CHECK(winner() == 3);
  timer.noise = 0.1;
  for (int attempt = 0; attempt < 10; ++attempt) CHECK(winner() == 0);
}

TEST_CASE_METHOD(Tuning, "a schedule that loses or is wrong anywhere in its bucket does not win") {
  for (const std::int64_t edge : {3588, 4096}) {
    timer.time = [=](std::size_t rank, const Problem& probe) {
      if (rank == 1) return probe.width == edge && probe.rows < 4000 ? 1.03 : 0.5;
      return rank == 0 ? 1 : 0.6 + 0.01 * double(rank);
    };
    timer.is_wrong = [=](std::size_t rank, const Problem& probe) {
      return rank == 2 || (rank == 3 && probe.width == edge);
    };
    CHECK(winner() == 4);
  }
  timer.time = [](std::size_t rank, const Problem& probe) {
    if (rank == 1) return probe.rows > 4000 && probe.rows < 4400 ? 1.2 : 0.5;
    return rank == 0 ? 1 : 0.6 + 0.01 * double(rank);
  };
  CHECK(winner() == 4);
  timer.is_wrong = [](std::size_t rank, auto&) { return rank != 9; };
  CHECK(winner() == 9);
  timer.is_wrong = [](auto, const Problem& probe) { return probe.width < 100; };
  const auto outcomes = run("[9, 64], [9, 128]");
  CHECK((outcomes.at(0).status == Status::failed && outcomes.at(1).status == Status::improved));
}

TEST_CASE_METHOD(Tuning, "a win at a named number of rows is kept for the rows around it") {
  timer.time = [](std::size_t rank, const Problem& probe) {
    return rank != 5 ? 1 : (probe.rows > 100 && probe.rows < 140 ? 0.8 : 1.2);
  };
  const auto outcomes = run("[128, 4000]");
  REQUIRE(outcomes.size() == 2);
  CHECK((outcomes[0].status == Status::kept && outcomes[1].status == Status::improved));
  const RowRange rows = outcomes[1].record.bucket.rows;
  CHECK((rows.first > 100 && rows.first < 112 && rows.last >= 128 && rows.last < 140));
  CHECK(outcomes[0].result.warnings.empty());

  Planning planning(options.gpu.target);
  planning.add_records(read_tuning(options.output));
  const auto schedule_at = [&](std::int64_t count) {
    return generate(check_shapes(planned("softmax", DType::f32, {count, 4000})), planning)
        .module.schedule;
  };
  CHECK(schedule_at(128) == outcomes[1].record.schedule);
  CHECK((schedule_at(140) == outcomes[0].record.schedule && schedule_at(140) != schedule_at(128)));

  // It would hide the pin.
  run("[128, 4000]", R"({"pin": {"threads_per_row": 64}})");
  CHECK(read_tuning(options.output).size() == 1);
}

TEST_CASE_METHOD(Tuning,
                 "an interrupted run keeps what is finished, and the next times only the rest") {
  const std::string shapes = "[9, 64], [9, 128], [9, 256], [9, 512]";
  options.is_interrupted = [&] { return timer.opened == 3; };
  CHECK(run(shapes).at(2).status == Status::left);
  CHECK(read_tuning(options.output).size() == 2);
  options.is_interrupted = [] { return false; };
  const auto outcomes = run(shapes);
  CHECK((timer.opened == 5 && outcomes[1].status == Status::earlier &&
         outcomes[2].status == Status::kept));

  const std::string before = read_file(options.output);
  run(shapes);
  CHECK((timer.opened == 5 && read_file(options.output) == before));
  run("[10, 512], [9, 64]");
  CHECK((timer.opened == 6 && read_tuning(options.output).back().shapes.size() == 2));

  options.keeps_only_wins = true;
  const auto in_no_time = [&] {
    return run("[9, 1024], [9, 2048]", "{}", R"("tune": {"seconds": 1e-9}, )");
  };
  CHECK((in_no_time().at(1).status == Status::left && read_tuning(options.output).size() == 5));
  CHECK((in_no_time().at(1).status == Status::kept && read_tuning(options.output).size() == 4));
}

TEST_CASE_METHOD(Tuning, "records that gain less than is asked for are dropped, but pins stay") {
  timer.time = [](std::size_t rank, const Problem& probe) {
    return rank == 0 ? 1 : probe.width > 1024 ? 0.9 : 0.98;
  };
  const std::string shapes = "[9, 512], [9, 4096]";
  options.keeps_only_wins = true;
  run(shapes);
  REQUIRE(read_tuning(options.output).size() == 2);

  options.min_gain = 0.03;
  run(shapes);
  const TuningRecords kept = read_tuning(options.output);
  REQUIRE(kept.size() == 1);
  CHECK(kept[0].bucket.last_width == 4096);

  run("[9, 512]", R"({"pin": {"threads_per_row": 16}})");
  CHECK(read_tuning(options.output).size() == 2);
}

TEST_CASE_METHOD(Tuning, "a changed request is timed again, and an earlier win still competes") {
  directory.write("tuned.json", R"({"$schema": "mine.json", "version": 1, "tuned": []})");
  const Schedule pinned =
      run("[5000, 4096]", R"({"pin": {"threads_per_row": 1024}})").at(0).record.schedule;
  CHECK(run("[5000, 4096]", R"({"pin": {"threads_per_row": 1024}})").at(0).status ==
        Status::earlier);
  // The earlier schedule is the first candidate.
  timer.time = [](std::size_t rank, auto&) { return rank == 1 ? 0.5 : 1; };
  const BucketOutcome again = run("[5000, 4096]", R"({"search": {"threads_per_row": 64}})").at(0);
  CHECK((again.status == Status::improved && again.record.schedule == pinned));
  timer.time = [](auto, auto&) { return 1; };
  CHECK(run("[5000, 4096]").at(0).status == Status::kept);
  check_contains(read_file(options.output), {R"("$schema": "mine.json")"});

  const BucketOutcome wide = run("[5000, 4096]", R"({"edges": [0, 8192]})").at(0);
  CHECK(wide.record.before == 2);
  check_contains(wide.result.warnings.at(0), {"300% slower"});
  check_contains(run("[5001, 4096]").at(0).result.warnings.at(0),
                 {"widths 0 to 8192", "goes before"});
}

TEST_CASE_METHOD(Tuning, "a built-in record competes, as a new one would hide it") {
  const TuningRecord& built_in = *std::ranges::find_if(builtin_tuning(), [](const auto& record) {
    return record.signature.dtypes[0] == DType::f32 && record.bucket.layout == Layout::aligned &&
           record.bucket.few_rows;
  });
  options.gpu.name = built_in.gpu.name;
  timer.time = [](std::size_t rank, auto&) { return rank == 0 ? 1 : 0.5; };
  const std::string shape = "[1, " + std::to_string(built_in.bucket.last_width) + "]";
  CHECK(run(shape, R"({"candidates": 1})").at(0).record.schedule == built_in.schedule);
}

TEST_CASE_METHOD(Tuning, "a built-in range of rows survives tuning, but yields to a pin") {
  const TuningRecord& built_in = *std::ranges::find_if(builtin_tuning(), [](const auto& record) {
    return record.program->name == "softmax" && record.signature.dtypes[0] == DType::f32 &&
           record.bucket.names_rows() && record.bucket.last_width <= 4096;
  });
  options.gpu.name = built_in.gpu.name;
  const std::int64_t rows = built_in.shapes.at(0).first;
  const std::int64_t width = built_in.shapes.at(0).second;
  const auto schedule_after = [&](const std::string& batch, const std::string& request) {
    std::filesystem::remove(options.output);
    run(fmt::format("[{}, {}]", batch, width), request);
    Planning planning(options.gpu.target);
    planning.add_records(builtin_tuning());
    planning.add_records(read_tuning(options.output));
    return generate(check_shapes(planned("softmax", DType::f32, {rows, width})), planning)
        .module.schedule;
  };
  CHECK(schedule_after("\"B\"", "{}") == built_in.schedule);
  CHECK(schedule_after("\"B\"", R"({"pin": {"threads_per_row": 1024}})").threads_per_row == 1024);

  // At a named shape it must win again.
  CHECK(schedule_after(std::to_string(rows), "{}") != built_in.schedule);
  timer.time = [](std::size_t rank, auto&) { return rank == 0 ? 1 : 0.5; };
  CHECK(schedule_after(std::to_string(rows), R"({"candidates": 1})") == built_in.schedule);
}

TEST_CASE_METHOD(Tuning, "entries that share a bucket share its pin, and may not differ on it") {
  const auto jobs = [&](const std::string& second) {
    const std::string entry =
        R"({"op": "softmax", "dtypes": ["f32"], "shapes": [[9, 4096]], "tune": )";
    last = read_tunable_workload(directory.write(
        "w.json", R"({"version": 1, "workloads": [)" + entry +
                      R"({"pin": {"threads_per_row": 64}}}, )" + entry + second + "}]}"));
    return tuning_jobs(last, options.gpu.target);
  };
  CHECK(jobs(R"({"candidates": 4})").at(0).candidates.at(0).threads_per_row == 64);
  check_bad_input([&] { jobs(R"({"pin": {"threads_per_row": 128}})"); },
                  {"workloads[1].tune.pin", "workloads[0].tune.pin"});
}

TEST_CASE_METHOD(Tuning,
                 "merges at the same time lose no record, and a broken file is left as it is") {
  const TuningRecord model = run("[9, 64]").at(0).record;
  std::vector<std::future<void>> writers(8);
  for (std::size_t i = 0; i < writers.size(); ++i) {
    writers[i] = std::async(std::launch::async, [&, i] {
      TuningRecord record = model;
      for (record.gpu.name = "GPU \"" + std::to_string(i); record.gpu.sm_count < 137;
           ++record.gpu.sm_count)
        merge_tuning(options.output, {record});
    });
  }
  for (auto& writer : writers) writer.get();
  CHECK(read_tuning(options.output).size() == 41);

  directory.write("tuned.json", R"({"version": 3, "tuned": []})");
  check_bad_input([&] { run("[9, 64]"); }, {"tuned.json", "up to version 2"});
  CHECK(read_file(options.output) == R"({"version": 3, "tuned": []})");
  options.output = directory / "w.json";
  check_bad_input([&] { run("[9, 64]"); }, {"this is a workload"});
}

TEST_CASE_METHOD(Tuning, "a workload narrows the search, pins a schedule, or sets its own edges") {
  timer.time = [](std::size_t rank, auto&) { return 1 - 0.02 * double(rank); };
  const Schedule found =
      run("[5000, 4096]",
          R"({"search": {"access": "staged", "threads_per_row": [64, 512]}, "candidates": 3})")
          .at(0)
          .record.schedule;
  CHECK((found.access == Access::staged &&
         (found.threads_per_row == 64 || found.threads_per_row == 512)));
  CHECK(timer.samples_by_rank.size() == 4);

  timer.time = [](std::size_t rank, auto&) { return 1 + double(rank); };
  const BucketOutcome pinned = run("[5000, 4096]", R"({"pin": {"threads_per_row": 1024}})").at(0);
  CHECK((pinned.status == Status::pinned &&
         read_tuning(options.output).at(0).schedule.threads_per_row == 1024));

  std::set<std::pair<std::int64_t, std::int64_t>> ranges;
  for (const auto& outcome : run(R"([9, "N=990..1290"])", R"({"edges": [1000, 1010, 1200]})"))
    ranges.emplace(outcome.record.bucket.first_width, outcome.record.bucket.last_width);
  CHECK(ranges ==
        decltype(ranges){{897, 1024}, {1001, 1010}, {1011, 1200}, {1025, 1280}, {1281, 1536}});

  check_bad_input(
      [&] { run("[9, 4096]", R"({"pin": {"strategy": "block", "threads_per_row": 100}})"); },
      {"w.json', at workloads[0].tune.pin", "nearest", "\"threads_per_row\":128"});
  check_bad_input([&] { run("[9, 4096]", R"({"search": {"strategy": "columns"}})"); },
                  {"tune.search"});
  check_bad_input([&] { run("[9, 8]", R"({"search": {"strategy": ["blok"]}})"); },
                  {"search.strategy[0]", "'block'"});
  check_bad_input([&] { run("[9, 8]", R"({"edges": [0, 9000000]})"); },
                  {"tune.edges", "no one schedule"});
  check_bad_input([&] { run("[9, 8]", R"({"edges": [8, 8]})"); }, {"tune.edges[1]", "from 9"});
}

TEST_CASE_METHOD(Tuning, "a key in the wrong 'tune' is told where it belongs") {
  check_bad_input([&] { run("[9, 8]", R"({"seconds": 5})"); },
                  {"workloads[0].tune.seconds", "top-level"});
  check_bad_input([&] { run("[9, 8]", "{}", R"("tune": {"seconds": 5, "candidates": 4}, )"); },
                  {"tune.candidates", "an entry of 'workloads'"});
}

TEST_CASE("every probe of a bucket is a call that falls into it") {
  const Target target = target_named("sm_90");
  const CallPattern pattern{Call(Op::builtin("logsumexp")), DType::f16, parse_shape("B,N"),
                            LayoutClass::strided};
  const Problem model = check_shapes(pattern.at({1, 1}));
  std::set<std::string> strays;
  for (const Bucket& bucket : reachable_buckets(pattern, target)) {
    std::vector<Problem> all = edge_probes(model, bucket, target);
    std::ranges::copy(row_ladder(model, bucket, target), std::back_inserter(all));
    for (const Problem& probe : all) {
      // A single row or column has no stride to speak of.
      const Bucket own = Planning(target).bucket_of(probe);
      if (probe.rows > 1 && probe.width > 1 && own != bucket)
        strays.insert(fmt::format("{} x {} for {}", probe.rows, probe.width, to_string(bucket)));
    }
  }
  CAPTURE(strays);
  CHECK(strays.empty());
}

}  // namespace rowjit::test
