#include <cmath>

#include "gpu/gpu_backend.hpp"
#include "kernels/casts.hpp"
#include "support/dtype.hpp"

namespace rowjit::test {

// Before sm_80 there is no asynchronous copy, no bf16 conversion and no maximum that keeps NaN.
// Before sm_89 there is no conversion of 8-bit floats.
TEST_CASE("the instructions that sm_75 gets") {
  require_gpu();
  GpuBackend backend(75);
  const Values values = [](std::int64_t row, std::int64_t column) {
    return row == 1 && column == 700 ? std::nan("") : 6 * std::sin(row + column);
  };
  std::vector<Trial> trials;
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    append(trials, in_every_style({.call = planned("softmax", dtype, {3, 1096}),
                                   .target = target_named("sm_75"),
                                   .values = values},
                                  backend));
  }
  append(trials, casts_of_every_half(target_named("sm_75")));
  check_trials(trials, backend);
}

TEST_CASE("the driver confirms the clusters that are planned for") {
  require_gpu();
  const Device device(first_device());
  if (device.target().max_cluster_blocks == 1) skip("this GPU has no clusters");
  CHECK(placeable_cluster_blocks(device.handle(), device.target()) ==
        device.target().max_cluster_blocks);
}

}  // namespace rowjit::test
