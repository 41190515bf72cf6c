// Sizes that follow from a call's rows and width: of grids, of buffers and of arguments. A module
// holds each as a formula, so the launcher needs to know no strategy.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace rowjit {

using SizeId = std::uint8_t;  // An index into a module's rules.

struct SizeRule {
  // clang-format off
  enum class Op : std::uint8_t {
    constant, rows, width,
    rest,               // The columns after each leading range.
    rows_side_by_side,  // Those along the first of the rows' axes.
    has_short_runs,     // 1 or 0; see RowAxes::has_short_runs().
    sets,               // Of rows; see Problem::sets().
    resident_blocks,    // How many blocks of the persistent launch the GPU runs at once.
    l2_bytes,
    add, subtract, multiply, divide, divide_up,  // A quotient by 0 is 0.
    min, max,
  };
  // clang-format on

  Op op = Op::constant;
  SizeId a = 0;
  SizeId b = 0;
  std::int64_t constant = 0;
  std::string_view name = {};  // For the plan.
};

// Writes formulas as they read on paper, such as `width.divided_up(1024) * rows`.
class Size {
 public:
  Size(std::vector<SizeRule>& rules, const SizeRule& rule);

  [[nodiscard]] SizeId id() const { return id_; }
  [[nodiscard]] Size named(std::string_view name) const;
  [[nodiscard]] Size constant(std::int64_t value) const { return {*rules_, {.constant = value}}; }

  [[nodiscard]] Size apply(SizeRule::Op op, const Size& other) const;
  [[nodiscard]] Size apply(SizeRule::Op op, std::int64_t other) const {
    return apply(op, constant(other));
  }

  Size operator+(const auto& other) const { return apply(SizeRule::Op::add, other); }
  Size operator-(const auto& other) const { return apply(SizeRule::Op::subtract, other); }
  Size operator*(const auto& other) const { return apply(SizeRule::Op::multiply, other); }
  Size operator/(const auto& other) const { return apply(SizeRule::Op::divide, other); }
  [[nodiscard]] Size divided_up(const auto& other) const {
    return apply(SizeRule::Op::divide_up, other);
  }
  [[nodiscard]] Size at_most(const auto& other) const { return apply(SizeRule::Op::min, other); }
  [[nodiscard]] Size at_least(const auto& other) const { return apply(SizeRule::Op::max, other); }

 private:
  std::vector<SizeRule>* rules_;
  SizeId id_;
};

using SizeValues = std::array<std::int64_t, 128>;

// What the rules start from: the sizes of a call, and two of its GPU.
struct SizeInputs {
  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::int64_t rows_side_by_side = 0;
  int resident_blocks = 0;
  int l2_bytes = 0;
  std::int64_t sets = 1;
  bool has_short_runs = false;
  std::int64_t rest = 0;
};

// Sets the value of each rule. It allocates nothing.
void evaluate_sizes(const std::vector<SizeRule>& rules, const SizeInputs& inputs,
                    SizeValues& values);

}  // namespace rowjit
