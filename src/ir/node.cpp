#include "ir/node.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace rowjit {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <double (*Function)(double)>
Number real_function(Number a, Number /*b*/, Number /*c*/) {
  return Number::of_real(Function(a.real()));
}

template <class Operator>
Number real_operator(Number a, Number b, Number /*c*/) {
  return Number::of_real(Operator{}(a.real(), b.real()));
}

// Integer arithmetic wraps around.
template <class Operator>
Number integer_operator(Number a, Number b, Number /*c*/) {
  return Number::of_integer(static_cast<std::int64_t>(Operator{}(
      static_cast<std::uint64_t>(a.integer()), static_cast<std::uint64_t>(b.integer()))));
}

Number truth(bool value) { return Number::of_integer(value ? 1 : 0); }

template <class Compare>
Number compare_reals(Number a, Number b, Number /*c*/) {
  return truth(Compare{}(a.real(), b.real()));
}

template <class Compare>
Number compare_integers(Number a, Number b, Number /*c*/) {
  return truth(Compare{}(a.integer(), b.integer()));
}

template <class Prefer>
Number pick_real(Number a, Number b, Number /*c*/) {
  return std::isnan(a.real()) || Prefer{}(a.real(), b.real()) ? a : b;
}

template <class Prefer>
Number pick_integer(Number a, Number b, Number /*c*/) {
  return Prefer{}(a.integer(), b.integer()) ? a : b;
}

Number choose(Number condition, Number a, Number b) { return condition.integer() != 0 ? a : b; }

Number negate_real(Number a, Number /*b*/, Number /*c*/) { return Number::of_real(-a.real()); }

Number negate_integer(Number a, Number /*b*/, Number /*c*/) {
  return integer_operator<std::minus<>>({}, a, {});
}

Number abs_integer(Number a, Number b, Number c) {
  return a.integer() < 0 ? negate_integer(a, b, c) : a;
}

Number is_infinite(Number a, Number /*b*/, Number /*c*/) { return truth(std::isinf(a.real())); }

constexpr KindFacts leaf(Kind kind, std::string_view name) {
  return {kind, name, name, Form::leaf, 0, Typing::given};
}

template <double (*Function)(double)>
constexpr KindFacts math(Kind kind, std::string_view name) {
  return {kind, name, name, Form::function, 1, Typing::real, 0, real_function<Function>};
}

template <class Operator>
constexpr KindFacts arithmetic(Kind kind, std::string_view symbol, int precedence) {
  return {kind,
          symbol,
          symbol,
          Form::infix,
          2,
          Typing::arithmetic,
          precedence,
          real_operator<Operator>,
          integer_operator<Operator>};
}

template <class Compare>
constexpr KindFacts comparison(Kind kind, std::string_view symbol) {
  return {kind,
          symbol,
          symbol,
          Form::infix,
          2,
          Typing::comparison,
          1,
          compare_reals<Compare>,
          compare_integers<Compare>};
}

// clang-format off
constexpr std::array kKinds{
    leaf(Kind::input, "input"),
    leaf(Kind::param, "param"),
    leaf(Kind::constant, "constant"),
    leaf(Kind::col, "col"),
    leaf(Kind::width, "width"),

    KindFacts{Kind::convert, "convert", "static_cast", Form::function, 1, Typing::given},
    KindFacts{Kind::negate, "-", "-", Form::prefix, 1, Typing::arithmetic, 4,
              negate_real, negate_integer},
    KindFacts{Kind::abs, "abs", "abs", Form::function, 1, Typing::arithmetic, 0,
              real_function<std::fabs>, abs_integer},
    math<std::exp>(Kind::exp, "exp"),
    math<std::log>(Kind::log, "log"),
    math<std::sqrt>(Kind::sqrt, "sqrt"),
    KindFacts{Kind::isinf, "isinf", "is_infinite", Form::function, 1, Typing::real_test, 0,
              is_infinite},

    arithmetic<std::plus<>>(Kind::add, "+", 2),
    arithmetic<std::minus<>>(Kind::subtract, "-", 2),
    arithmetic<std::multiplies<>>(Kind::multiply, "*", 3),
    KindFacts{Kind::divide, "/", "/", Form::infix, 2, Typing::real, 3,
              real_operator<std::divides<>>},
    KindFacts{Kind::maximum, "maximum", "maximum", Form::function, 2, Typing::arithmetic, 0,
              pick_real<std::greater<>>, pick_integer<std::greater<>>},
    KindFacts{Kind::minimum, "minimum", "minimum", Form::function, 2, Typing::arithmetic, 0,
              pick_real<std::less<>>, pick_integer<std::less<>>},

    comparison<std::less<>>(Kind::less, "<"),
    comparison<std::less_equal<>>(Kind::less_equal, "<="),
    comparison<std::greater<>>(Kind::greater, ">"),
    comparison<std::greater_equal<>>(Kind::greater_equal, ">="),
    comparison<std::equal_to<>>(Kind::equal, "=="),
    comparison<std::not_equal_to<>>(Kind::not_equal, "!="),
    KindFacts{Kind::where, "where", "where", Form::function, 3, Typing::choice, 0, choose, choose},

    KindFacts{Kind::max, "max", "Max", Form::reduction, 1, Typing::arithmetic, 0,
              pick_real<std::greater<>>, pick_integer<std::greater<>>, -kInfinity},
    KindFacts{Kind::min, "min", "Min", Form::reduction, 1, Typing::arithmetic, 0,
              pick_real<std::less<>>, pick_integer<std::less<>>, kInfinity},
    KindFacts{Kind::sum, "sum", "Sum", Form::reduction, 1, Typing::arithmetic, 0,
              real_operator<std::plus<>>, integer_operator<std::plus<>>, 0},
};
// clang-format on

constexpr bool is_in_enum_order() {
  for (std::size_t i = 0; i < kKinds.size(); ++i) {
    if (static_cast<std::size_t>(kKinds[i].kind) != i) return false;
  }
  return true;
}
static_assert(is_in_enum_order());

}  // namespace

const KindFacts& facts_of(Kind kind) { return kKinds.at(static_cast<std::size_t>(kind)); }

}  // namespace rowjit
