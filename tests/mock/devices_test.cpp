// What needs two GPUs, as the mock driver has.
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

}  // namespace rowjit::test
