#include "host/twin_backend.hpp"

namespace rowjit::test {

TEST_CASE("a causal softmax reads no pack above the diagonal") {
  TwinBackend backend;
  for (const std::int64_t width : {264, 265}) {
    Call call = planned("masked_softmax", DType::f32, {2, 130, width});
    backend.readable_columns = [&](std::int64_t row) {
      return std::min((row % 130 + width - 130 + 4) / 4 * 4, width);
    };
    std::vector<Trial> trials = in_every_style({.call = call.set("causal", true)}, backend);
    std::erase_if(trials, [](const Trial& trial) {
      return trial.schedule->keep || trial.schedule->cluster_blocks > 1;
    });
    check_trials(trials, backend);

    const Trial whole{.call = call.set("causal", false)};
    const Kernel kernel = kernel_of(whole, backend);
    backend.compile({kernel});
    CHECK_THROWS_AS(fault_of(whole, kernel, backend), twin::Fault);
  }
}

}  // namespace rowjit::test
