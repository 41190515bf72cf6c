#include "bench/builtin_patterns.hpp"
#include "kernels/trial.hpp"

namespace rowjit::test {

TEST_CASE("every op is right on its stand-ins for contiguous rows") {
  const auto backend = make_backend();
  const std::array<std::int64_t, 9> widths{10, 18, 128, 258, 2048, 4098, 16392, 65538, 262152};
  std::vector<Trial> trials;
  std::size_t turn = 0;
  for (const CallPattern& pattern : builtin_patterns(backend->is_fast())) {
    for (int i = 0; i < (backend->is_fast() ? 2 : 1); ++i) {
      const std::int64_t width = widths.at(turn++ % (backend->is_fast() ? widths.size() : 6));
      trials.push_back({.call = pattern.at({width < 200 ? 70 : 3, width}),
                        .is_wide = true,
                        .scale = 1,
                        .integer_scale = 1,
                        .checked_share = 0});
    }
    Trial& unbounded = trials.emplace_back(trials.back());
    std::swap(unbounded.is_wide, unbounded.is_unbounded);
  }
  check_trials(trials, *backend);
}

TEST_CASE("a wide kernel takes both ends of its widths, dense or not", "[sanitize]") {
  const auto backend = make_backend();
  std::vector<Trial> trials;
  for (const std::int64_t width : {1, 8, 16, 17, 24, 64, 72, 255, 256, 257, 1024, 1025, 4096}) {
    for (const std::int64_t pitch : {width, width + 8}) {
      Call call(Op::builtin("softmax"));
      call.bind("x", {nullptr, DType::bf16, {37, width}, {pitch, 1}});
      trials.push_back({.call = call, .is_wide = true});
      if (width % 16 == 1) trials.push_back({.call = call, .is_unbounded = true});
    }
  }
  check_trials(trials, *backend);
}

}  // namespace rowjit::test
