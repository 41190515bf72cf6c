// Integer helpers for sizes.
#pragma once

#include <concepts>

namespace rowjit {

inline constexpr int kKiB = 1024;
inline constexpr int kMiB = kKiB * kKiB;

template <std::integral T>
constexpr T ceil_div(T value, T divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <std::integral T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace rowjit
