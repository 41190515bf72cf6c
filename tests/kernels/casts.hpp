// Trials of the conversions to 8 bits, which differ between architectures.
#pragma once

#include <fmt/core.h>

#include "kernels/trial.hpp"
#include "support/dtype.hpp"

namespace rowjit::test {

inline constexpr std::array kEightBits{DType::f8e4m3, DType::f8e5m2, DType::e8m0, DType::i8,
                                       DType::u8};

inline std::vector<Trial> casts_of_every_half(const Target& target) {
  std::string text = "input x\n";
  for (const DType to : kEightBits) {
    text +=
        fmt::format("output to_{0}: {0} = x\noutput as_{0}: f32 = cast(x, {0}) * 1\n", name_of(to));
  }
  std::vector<Trial> trials;
  for (const DType from : {DType::f16, DType::bf16}) {
    // A strided row moves one element at a time, and not in pairs.
    for (const std::int64_t stride : {1, 2}) {
      trials.push_back({.call = planned(Op::parse(text), from, {65536})
                                    .bind("x", {nullptr, from, {65536}, {stride}}),
                        .target = target,
                        .values = [=](auto /*row*/, auto bits) { return load_real(from, &bits); },
                        .checked_share = 1});
    }
  }
  return trials;
}

}  // namespace rowjit::test
