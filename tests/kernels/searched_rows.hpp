// Rows that take a search down each of its paths.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/trial.hpp"

namespace rowjit::test {

inline constexpr std::int64_t kSearchedRows = 12;

inline Values searched_rows(std::int64_t width) {
  return [=](std::int64_t row, std::int64_t column) {
    constexpr double kInf = std::numeric_limits<double>::infinity();
    const auto at = static_cast<double>(column);
    const double noise =
        2 * std::sin(at * at * 0.37 + static_cast<double>(row)) + std::cos(at * 1.3);
    const double place = at / static_cast<double>(width);
    const std::array specials{0.0, -0.0, -kInf, kInf, std::nan("")};
    const std::array<double, kSearchedRows> values{
        noise,
        4 * noise,
        1.5,        // All are equal.
        8 * place,  // Sorted, in both directions.
        -8 * place,
        std::round(noise),                  // Many tie with the k-th.
        column % 97 == 50 ? noise : -kInf,  // Few are above -inf.
        column == width - 1 ? -1e4 : -kInf,
        column % 128 < 4 ? 9 + noise : noise,  // The largest share a lane.
        column % 1000 == 999 ? noise + 4 : 0,  // A few lie above a sea of ties.
        place > 0.9 ? 2 : noise / 4,           // The ties come late.
        column % 7 == 0 ? specials[column % 5] : noise};
    return values[row % kSearchedRows];
  };
}

}  // namespace rowjit::test
