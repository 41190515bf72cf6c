// What buckets buy: softmax under ever better schedules, as shares of copy speed. It prints JSON
// for plot_ablation.py. The tuned series uses the built-in records, and those of ROWJIT_TUNING.
//
//   rowjit_ablation > ablation.json
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "codegen/templates.hpp"
#include "driver/context.hpp"
#include "ops/check.hpp"
#include "runtime/cubin_store.hpp"
#include "runtime/loaded_kernel.hpp"
#include "runtime/pipeline.hpp"
#include "support/arithmetic.hpp"
#include "support/embedded.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/parallel.hpp"
#include "tune/testbed.hpp"

namespace rowjit {

std::span<const EmbeddedFile> baseline_files();

namespace {

using Json = nlohmann::ordered_json;

constexpr std::int64_t kInputBytes = std::int64_t{512} << 20;
constexpr std::int64_t kWarpWidths = 256;
constexpr std::int64_t kBlockWidths = 2048;

struct Baseline {
  int threads_per_row = 1024;
  int rows_per_block = 1;
  int trips = 0;

  [[nodiscard]] std::string name() const {
    return fmt::format("softmax_{}_{}", threads_per_row, trips);
  }
};

// The three buckets of Paddle's CINN compiler.
Baseline three_buckets(std::int64_t width, int trips) {
  if (width <= kWarpWidths) return {32, 8, trips};
  return width <= kBlockWidths ? Baseline{256, 1, trips} : Baseline{};
}

std::string baseline_source(DType dtype) {
  std::string source(baseline_files().front().text);
  for (const Baseline& baseline :
       {Baseline{}, three_buckets(1, 0), three_buckets(1, 8), three_buckets(kBlockWidths, 0),
        three_buckets(kBlockWidths, 8)}) {
    source += fmt::format(
        "namespace rowjit::device {{ extern \"C\" __global__ void __launch_bounds__({}) {}(const "
        "{}* x, {}* y, i64 rows, "
        "int width) {{ baseline_softmax<{}, {}, {}, {}>(x, y, rows, width); }} }}\n",
        baseline.threads_per_row * baseline.rows_per_block, baseline.name(), name_of(dtype),
        name_of(dtype), name_of(dtype), baseline.threads_per_row, baseline.rows_per_block,
        baseline.trips);
  }
  return inline_templates(source);
}

// Three to an octave, every other one odd, and both sides of the baselines' edges.
std::set<std::int64_t> widths() {
  std::set<std::int64_t> all{kWarpWidths, kWarpWidths + 1, kBlockWidths, kBlockWidths + 1};
  for (int third = 18; third <= 54; ++third) {
    const std::int64_t width = round_up<std::int64_t>(std::llround(std::exp2(third / 3.0)), 8);
    all.insert(third % 2 == 0 ? width : width - 3);
  }
  return all;
}

class Ablation {
 public:
  Json measure(DType dtype) {
    const Library baselines(
        compile({"baselines", baseline_source(dtype), device_.target().arch}).image());
    std::vector<Problem> problems;
    for (const std::int64_t width : widths()) {
      const std::int64_t rows = kInputBytes / width / static_cast<std::int64_t>(size_of(dtype));
      problems.push_back(check_shapes(CallPattern{Call(softmax_), dtype}.at({rows, width})));
    }
    parallel_for(2 * problems.size(), [&](std::size_t i) {
      cubins_.get(compile_request(generate(problems[i / 2], i % 2 == 0 ? untuned_ : tuned_),
                                  device_.target()));
    });
    Json points = Json::array();
    for (Problem& problem : problems) {
      testbed_.provide(problem);
      const double copy = testbed_.copy_seconds(problem, usual_sampling(problem));
      points.push_back(
          {{"width", problem.width},
           {"one_kernel", copy / seconds(problem, baselines, {})},
           {"three_buckets", copy / seconds(problem, baselines, three_buckets(problem.width, 0))},
           {"three_buckets_unrolled",
            copy / seconds(problem, baselines, three_buckets(problem.width, 8))},
           {"heuristic", copy / seconds(problem, untuned_)},
           {"tuned", copy / seconds(problem, tuned_)}});
    }
    std::set<std::int64_t> edges;
    for (std::int64_t width = problems.front().width; width <= problems.back().width; ++width) {
      edges.insert(
          width =
              classify(problems.front().signature, {.width = width}, device_.target()).last_width);
      if (width == Bucket::kNoEnd) break;
    }
    edges.erase(Bucket::kNoEnd);
    return {{"edges", edges}, {"points", points}};
  }

  [[nodiscard]] const std::string& gpu() const { return device_.named_target().name; }

 private:
  double checked_seconds(const Problem& problem, const std::function<void(const Problem&)>& enqueue,
                         int replays) {
    const Verdict verdict =
        testbed_.verify(problem, softmax_.definition().accuracy, enqueue, 1 << 14);
    if (!verdict.passed()) fail_internal("at width {}: {}", problem.width, verdict.first_failure);
    return testbed_.seconds_per_call({usual_sampling(problem).calls, replays},
                                     [&] { enqueue(problem); });
  }

  double seconds(const Problem& problem, const Library& module, const Baseline& baseline) {
    const Entry entry = module.entry(
        baseline.name(),
        {.threads = baseline.threads_per_row * baseline.rows_per_block, .shared_bytes = 256},
        device_.handle());
    return checked_seconds(
        problem,
        [&](Problem own) {
          auto width = static_cast<int>(own.width);
          std::array<void*, 4> arguments{own.data.data(), &own.data[1], &own.rows, &width};
          entry.launch(ceil_div<std::int64_t>(own.rows, baseline.rows_per_block), arguments.data(),
                       testbed_.stream());
        },
        3);
  }

  double seconds(const Problem& problem, const Planning& planning) {
    const Kernel kernel = generate(problem, planning);
    const LoadedKernel loaded(kernel, cubins_.get(compile_request(kernel, device_.target())),
                              device_);
    return checked_seconds(
        problem, [&](const Problem& own) { loaded.launch(own, testbed_.stream()); }, 7);
  }

  ContextScope context_;
  Device device_{context_.device()};
  Testbed testbed_{device_};
  CubinStore cubins_{EngineOptions{}};
  Planning untuned_{device_.target()};
  Planning tuned_ = cubins_.planning_for(device_.named_target());
  Op softmax_ = Op::builtin("softmax");
};

}  // namespace
}  // namespace rowjit

int main() {
  try {
    rowjit::Ablation ablation;
    rowjit::Json document{{"version", 1},
                          {"gpu", ablation.gpu()},
                          {"baseline_edges", {rowjit::kWarpWidths, rowjit::kBlockWidths}}};
    for (const rowjit::DType dtype : {rowjit::DType::f32, rowjit::DType::bf16})
      document["dtypes"][std::string(name_of(dtype))] = ablation.measure(dtype);
    fmt::print("{}\n", document.dump(1));
    return 0;
  } catch (const std::exception& error) {
    rowjit::log_line(error.what());
    return 1;
  }
}
