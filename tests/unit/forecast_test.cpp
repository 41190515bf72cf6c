#include "choose/forecast.hpp"

#include <random>
#include <set>

#include "common/test.hpp"
#include "ops/check.hpp"

namespace rowjit::test {
namespace {

struct Replay {
  explicit Replay(const std::vector<Dims>& shapes) {
    const Planning planning(target_named("sm_90"));
    Forecast forecast;
    std::uint64_t calls = 0;
    for (const Dims& shape : shapes) {
      const Problem problem = check_shapes(planned("softmax", DType::bf16, shape));
      const Bucket bucket = planning.bucket_of(problem);
      ++calls;
      if (!used.insert(bucket).second) continue;
      surprises += foreseen.contains(bucket) ? 0 : 1;
      forecast.add(problem.signature, form_of(problem), calls, planning.target);
      if (!forecast.are_widths_moving()) continue;
      for (const Bucket& each : forecast.likely_buckets(problem.signature, planning))
        foreseen.insert(each);
    }
  }

  std::set<Bucket> used;
  std::set<Bucket> foreseen;
  std::size_t surprises = 0;
};

}  // namespace

TEST_CASE("the fixed widths of a model lead to no forecast, whatever its batches are") {
  std::vector<Dims> shapes;
  for (const std::int64_t rows : {1, 30, 500, 9000, 100000}) {
    for (const std::int64_t width : {128, 512, 640, 768, 4096, 5120, 7168})
      shapes.push_back({rows, width});
  }
  CHECK(Replay(shapes).foreseen.empty());
}

TEST_CASE("most buckets of growing widths are foreseen, and few others") {
  std::minstd_rand random;
  for (const auto& [most_rows, most_growth, multiple] :
       {std::array{256, 63, 1}, std::array{1, 1, 1}, std::array{64, 3, 16}}) {
    std::vector<Dims> shapes;
    for (std::int64_t width = 0; shapes.size() < 1500;) {
      width += multiple * std::int64_t(1 + random() % most_growth);
      shapes.push_back({std::int64_t(1 + random() % most_rows), width});
    }
    const Replay replay(shapes);
    INFO(replay.surprises << " of " << replay.used.size() << ", " << replay.foreseen.size());
    CHECK(replay.surprises < replay.used.size() / 4);
    CHECK(replay.foreseen.size() < 2 * replay.used.size());
    const auto is_aligned = [](const Bucket& bucket) { return bucket.layout == Layout::aligned; };
    CHECK(std::ranges::all_of(replay.foreseen, is_aligned) == (multiple > 1));
  }
}

TEST_CASE("widths that jump about are foreseen among those seen") {
  std::minstd_rand random;
  std::vector<Dims> shapes;
  while (shapes.size() < 1000) shapes.push_back({32, std::int64_t(1000 + random() % 30000)});
  const Replay replay(shapes);
  CHECK(replay.surprises < replay.used.size() / 2);
  CHECK(replay.foreseen.rbegin()->first_width <= 31000);
}

}  // namespace rowjit::test
