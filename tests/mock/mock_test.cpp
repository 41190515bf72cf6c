// What only the mock driver can show: two GPUs, and one that crashes.
#include "config/tuning_json.hpp"
#include "runtime/fixture.hpp"

namespace rowjit::test {

std::filesystem::path mock_driver_directory() { return ROWJIT_MOCK_DIRECTORY; }

TEST_CASE_METHOD(Gpu, "each GPU gets a kernel of its own architecture") {
  Engine engine(options);
  const OwnContext second(1);
  for (int round = 0; round < 2; ++round) {
    check_run(engine, DType::f32, {2, 100});
    const ContextScope scope(second.get());
    check_run(engine, DType::f32, {2, 100});
  }
  CHECK((engine.counters().compiles == 2 && engine.counters().hits == 2));
}

TEST_CASE("the tuner goes on after a candidate that crashes the GPU, and records nothing wrong") {
  const TemporaryDirectory directory;
  directory.write("w.json", R"({"version": 1, "workloads": [{"op": "softmax", "dtypes": ["f32"],
      "shapes": [[2, 8], [2, 64]], "tune": {"candidates": 2}}]})");
  const Outcome outcome = rowjit_command(directory, "tune w.json -o t.json",
                                         driver_prefix() + "MOCK_CUDA_CRASH=warp_8_");
  CHECK(outcome.status == 1);
  check_contains(outcome.err, {"going on without it", "it crashed on the GPU", "widths 57 to 64",
                               "the reference gives", "2 buckets could not be tuned"});
  CHECK(read_tuning(directory / "t.json").empty());
}

}  // namespace rowjit::test
