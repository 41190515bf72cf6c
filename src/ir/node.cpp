#include "ir/node.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "ir/philox.hpp"
#include "support/dtype.hpp"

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

Number is_nan(Number a, Number /*b*/, Number /*c*/) { return truth(std::isnan(a.real())); }

Number power(Number a, Number b, Number /*c*/) {
  return Number::of_real(std::pow(a.real(), b.real()));
}

Number truncate(Number a, Number /*b*/, Number /*c*/) {
  using Limits = std::numeric_limits<std::int64_t>;
  if (std::isnan(a.real())) return {};
  if (std::abs(a.real()) >= 0x1p63)
    return Number::of_integer(a.real() < 0 ? Limits::min() : Limits::max());
  return Number::of_integer(static_cast<std::int64_t>(a.real()));
}

template <double (*Convert)(std::uint32_t, std::uint32_t, bool)>
Number from_words(Number high, Number low, Number is_f64) {
  return Number::of_real(Convert(static_cast<std::uint32_t>(high.integer()),
                                 static_cast<std::uint32_t>(low.integer()), is_f64.integer() != 0));
}

Number below(Number limit, Number high, Number low) {
  return Number::of_integer(to_below(limit.integer(), static_cast<std::uint32_t>(high.integer()),
                                     static_cast<std::uint32_t>(low.integer())));
}

double inverse_root(double value) { return 1 / std::sqrt(value); }

double logistic(double value) { return 1 / (1 + std::exp(-value)); }

double swish(double value) { return value / (1 + std::exp(-value)); }

double smooth_ramp(double value) {
  return std::max(value, 0.0) + std::log1p(std::exp(-std::abs(value)));
}

Number same(Number a, Number /*b*/, Number /*c*/) { return a; }

Number invert(Number a, Number /*b*/, Number /*c*/) { return Number::of_integer(~a.integer()); }

// As in Python, the quotient rounds down. As in NumPy, a divisor of 0 gives 0.
Number floor_divide(Number a, Number b, Number c) {
  if (b.integer() == 0) return {};
  if (b.integer() == -1) return negate_integer(a, b, c);
  const bool falls = a.integer() % b.integer() != 0 && (a.integer() < 0) != (b.integer() < 0);
  return Number::of_integer(a.integer() / b.integer() - (falls ? 1 : 0));
}

Number floor_remainder(Number a, Number b, Number c) {
  if (b.integer() == 0) return {};
  const Number multiple = integer_operator<std::multiplies<>>(floor_divide(a, b, c), b, c);
  return integer_operator<std::minus<>>(a, multiple, c);
}

// A count that is negative, or 64 or more, shifts every bit out.
Number shift_left(Number a, Number b, Number /*c*/) {
  return Number::of_integer(b.integer() >> 6 == 0 ? a.integer() << b.integer() : 0);
}

Number shift_right(Number a, Number b, Number /*c*/) {
  return Number::of_integer(a.integer() >> (b.integer() >> 6 == 0 ? b.integer() : 63));
}

// As in Python.
enum Precedence : std::uint8_t { kCompare = 1, kOr, kAnd, kShift, kAdd, kMultiply, kPrefix };

constexpr KindFacts with_gradients(KindFacts facts, std::string_view a, std::string_view b = "",
                                   std::string_view c = "") {
  facts.gradients = {a, b, c};
  return facts;
}

constexpr KindFacts with_cost(KindFacts facts, int cost, double roundings) {
  facts.cost = cost;
  facts.roundings = roundings;
  return facts;
}

constexpr KindFacts wrapped_by(std::string_view function, KindFacts facts) {
  facts.wrapping = function;
  return facts;
}

constexpr KindFacts exact(const KindFacts& facts) { return with_cost(facts, 1, 0); }

constexpr KindFacts deciding(KindFacts facts) {
  facts.decides = true;
  return facts;
}

// With one more fact set.
template <class Fact>
constexpr KindFacts with(Fact KindFacts::*fact, const std::type_identity_t<Fact>& value,
                         KindFacts facts) {
  facts.*fact = value;
  return facts;
}

constexpr KindFacts correct(const KindFacts& facts) {
  return with(&KindFacts::rounds_correctly, true, facts);
}

constexpr KindFacts drawing(const KindFacts& facts) {
  return with(&KindFacts::own_template, "random", facts);
}

// The function scales its operand first, and that rounding grows with it.
constexpr KindFacts exponential(const KindFacts& facts) {
  return with(&KindFacts::roundings_per_unit, 3, facts);
}

constexpr KindFacts searching(const KindFacts& facts) {
  return with(&KindFacts::searches, true, with(&KindFacts::own_template, "cutoff", facts));
}

constexpr KindFacts leaf(Kind kind, std::string_view name) {
  return {kind, name, name, Form::leaf, 0, Typing::given};
}

constexpr KindFacts position(Kind kind, std::string_view name, Level level) {
  return with(&KindFacts::position, level, leaf(kind, name));
}

template <double (*Function)(double)>
constexpr KindFacts math(Kind kind, std::string_view name, int cost, double roundings,
                         std::string_view gradient = "") {
  const KindFacts facts{kind, name,         name, Form::function,
                        1,    Typing::real, 0,    real_function<Function>};
  return with_gradients(with_cost(facts, cost, roundings), gradient);
}

template <class Operator>
constexpr KindFacts fold(Kind kind, std::string_view name, std::string_view functor, Form form,
                         double identity) {
  KindFacts facts{kind, name, functor, form, 1, Typing::arithmetic};
  facts.on_reals = real_operator<Operator>;
  facts.on_integers = integer_operator<Operator>;
  facts.identity = identity;
  facts.adds = std::is_same_v<Operator, std::plus<>>;
  facts.multiplies = std::is_same_v<Operator, std::multiplies<>>;
  return facts;
}

constexpr KindFacts broadcast_sum(Kind kind, std::string_view name) {
  return with(&KindFacts::follows_output, true,
              fold<std::plus<>>(kind, name, "Sum", Form::row_sum, 0));
}

template <class Operator>
constexpr KindFacts arithmetic(Kind kind, std::string_view symbol, int precedence) {
  return correct({kind, symbol, symbol, Form::infix, 2, Typing::arithmetic, precedence,
                  real_operator<Operator>, integer_operator<Operator>});
}

// C++ gives these operators other meanings or another precedence, so a kernel calls a function.
constexpr KindFacts on_integers(Kind kind, std::string_view symbol, std::string_view function,
                                Typing typing, int precedence, Evaluate evaluate, int cost = 2) {
  const bool is_prefix = precedence == kPrefix;
  const KindFacts facts{kind,
                        symbol,
                        symbol,
                        is_prefix ? Form::prefix : Form::infix,
                        is_prefix ? 1 : 2,
                        typing,
                        precedence,
                        nullptr,
                        evaluate};
  return wrapped_by(function, with_cost(facts, cost, 0));
}

// At the limit itself, the value gets the whole gradient.
template <class Prefer>
constexpr KindFacts limit(Kind kind, std::string_view name, std::string_view function) {
  return exact({kind, name, function, Form::function, 2, Typing::arithmetic, 0, pick_real<Prefer>,
                pick_integer<Prefer>});
}

template <class Compare>
constexpr KindFacts comparison(Kind kind, std::string_view symbol) {
  return deciding({kind, symbol, symbol, Form::infix, 2, Typing::comparison, kCompare,
                   compare_reals<Compare>, compare_integers<Compare>});
}

// Equal extremes share the gradient.
constexpr KindFacts picking(KindFacts facts) {
  facts.picks_element = true;
  return with_gradients(exact(facts), "where(a == y, g / sum(a == y), 0)");
}

// These give the product of the other factors also where a factor is 0.
constexpr std::string_view kProductGradient =
    "where(sum(a == 0) == (a == 0), g * prod(where(a == 0, 1, a)) / where(a == 0, 1, a), 0)";
constexpr std::string_view kRunningProductGradient = R"(where(a != 0, suffix_sum(g * y) / a,
    where(cumsum(a == 0) == 1, suffix_sum(g * cumprod(where(a == 0, cumsum(a == 0) == 1, a))), 0)))";

// clang-format off
constexpr KindFacts kMax = picking({Kind::max, "max", "Max", Form::reduction, 1, Typing::arithmetic, 0,
                                    pick_real<std::greater<>>, pick_integer<std::greater<>>, -kInfinity});
constexpr KindFacts kMin = picking({Kind::min, "min", "Min", Form::reduction, 1, Typing::arithmetic, 0,
                                    pick_real<std::less<>>, pick_integer<std::less<>>, kInfinity});
constexpr KindFacts kSum =
    with_gradients(fold<std::plus<>>(Kind::sum, "sum", "Sum", Form::reduction, 0), "g");
constexpr KindFacts kProduct = with_gradients(
    fold<std::multiplies<>>(Kind::prod, "prod", "Product", Form::reduction, 1), kProductGradient);
constexpr KindFacts kRunningSum =
    with_gradients(fold<std::plus<>>(Kind::cumsum, "cumsum", "Sum", Form::scan, 0), "suffix_sum(g)");
constexpr KindFacts kRunningProduct = with_gradients(
    fold<std::multiplies<>>(Kind::cumprod, "cumprod", "Product", Form::scan, 1), kRunningProductGradient);
constexpr KindFacts kSuffixSum = with_gradients(
    with(&KindFacts::runs_backward, true,
         fold<std::plus<>>(Kind::suffix_sum, "suffix_sum", "SuffixSum", Form::scan, 0)), "cumsum(g)");

constexpr KindFacts over_groups(Kind kind, const KindFacts& reduction) {
  return with(&KindFacts::kind, kind, with(&KindFacts::form, Form::group_reduction, reduction));
}

constexpr KindFacts of_picks(Kind kind, const KindFacts& fold) {
  const Form form = fold.form == Form::scan ? Form::pick_scan : Form::pick_reduction;
  return with(&KindFacts::kind, kind, with(&KindFacts::form, form, fold));
}

constexpr KindFacts with_picks(Kind kind, std::string_view name, int arity) {
  return exact({kind, name, name, Form::picking, arity, Typing::arithmetic});
}

constexpr std::array kKinds{
    leaf(Kind::input, "input"),
    leaf(Kind::param, "param"),
    leaf(Kind::constant, "constant"),
    position(Kind::col, "col", Level::column),
    position(Kind::width, "width", Level::uniform),
    position(Kind::row, "row", Level::row),
    position(Kind::height, "height", Level::uniform),
    position(Kind::element_index, "element_index", Level::element),
    position(Kind::row_index, "row_index", Level::row),

    KindFacts{Kind::convert, "convert", "static_cast", Form::function, 1, Typing::given},
    with_gradients(wrapped_by("negate", exact({Kind::negate, "-", "-", Form::prefix, 1,
                                               Typing::arithmetic, kPrefix, negate_real, negate_integer})),
                   "-g"),
    with_gradients(exact({Kind::abs, "abs", "abs", Form::function, 1, Typing::arithmetic, 0,
                          real_function<std::fabs>, abs_integer}),
                   "where(a == 0, 0, where(a < 0, -g, g))"),
    deciding(math<std::floor>(Kind::floor, "floor", 4, 0)),
    deciding(math<std::ceil>(Kind::ceil, "ceil", 4, 0)),
    deciding(math<std::nearbyint>(Kind::round, "round", 4, 0)),
    with(&KindFacts::careful, "careful_exp",
         exponential(math<std::exp>(Kind::exp, "exp", 4, 12, "g * y"))),
    math<std::exp2>(Kind::exp2, "exp2", 5, 4, "g * y * 0.6931471805599453"),
    math<std::expm1>(Kind::expm1, "expm1", 24, 4, "g * exp(a)"),
    math<std::log>(Kind::log, "log", 22, 4, "g / a"),
    math<std::log2>(Kind::log2, "log2", 22, 4, "g / a * 1.4426950408889634"),
    math<std::log1p>(Kind::log1p, "log1p", 26, 4, "g / (1 + a)"),
    correct(math<std::sqrt>(Kind::sqrt, "sqrt", 10, 1, "g / (2 * y)")),
    with(&KindFacts::quick, "quick_rsqrt",
         math<inverse_root>(Kind::rsqrt, "rsqrt", 9, 2, "-0.5 * g * y * y * y")),
    with(&KindFacts::oscillates, true, math<std::sin>(Kind::sin, "sin", 30, 4, "g * cos(a)")),
    with(&KindFacts::oscillates, true, math<std::cos>(Kind::cos, "cos", 30, 4, "-(g * sin(a))")),
    with(&KindFacts::careful, "careful_tanh",
         math<std::tanh>(Kind::tanh, "tanh", 14, 32, "g * (1 - y * y)")),
    with(&KindFacts::quick, "quick_sigmoid", with(&KindFacts::careful, "careful_sigmoid",
         exponential(math<logistic>(Kind::sigmoid, "sigmoid", 6, 16, "g * y * (1 - y)")))),
    // Where its sigmoid underflows, it is 0 a little too soon.
    with(&KindFacts::quick, "quick_silu", with(&KindFacts::careful, "careful_silu",
         with(&KindFacts::absolute_roundings, 1e-28,
              exponential(math<swish>(Kind::silu, "silu", 7, 18,
                                      "g * (sigmoid(a) * (1 + a * (1 - sigmoid(a))))"))))),
    exponential(math<smooth_ramp>(Kind::softplus, "softplus", 32, 18, "g * sigmoid(a)")),
    with(&KindFacts::quick, "quick_erf",
         math<std::erf>(Kind::erf, "erf", 17, 4, "g * exp(-(a * a)) * 1.1283791670955126")),
    deciding({Kind::isinf, "isinf", "is_infinite", Form::function, 1, Typing::real_test, 0,
              is_infinite}),
    deciding({Kind::isnan, "isnan", "is_nan", Form::function, 1, Typing::real_test, 0, is_nan}),
    deciding(with_cost({Kind::integer, "integer", "to_integer", Form::function, 1,
                        Typing::truncation, 0, truncate}, 4, 0)),
    with_gradients(deciding(with_cost({Kind::cast, "cast", "cast_to", Form::function, 1,
                                       Typing::given}, 2, 0)), "g"),
    with_cost({Kind::detach, "detach", "detach", Form::function, 1, Typing::arithmetic, 0, same, same},
              0, 0),

    // The one random node: a word, for a seed, an offset and a position.
    drawing(with_cost({Kind::philox, "philox", "random_word", Form::function, 3, Typing::given}, 14, 0)),
    drawing(with_cost({Kind::to_uniform, "to_uniform", "to_uniform<Real>", Form::function, 2,
                       Typing::words, 0, nullptr, from_words<to_uniform>}, 2, 0)),
    // The quantile is steep enough near 0 to show the rounding of its argument.
    drawing(with(&KindFacts::absolute_roundings, 4,
                 with_cost({Kind::to_normal, "to_normal", "to_normal<Real>", Form::function, 2,
                            Typing::words, 0, nullptr, from_words<to_normal>}, 24, 16))),
    drawing(exact({Kind::to_below, "to_below", "to_below", Form::function, 3, Typing::integer, 0,
                   nullptr, below})),

    with_gradients(wrapped_by("add", arithmetic<std::plus<>>(Kind::add, "+", kAdd)), "g", "g"),
    with_gradients(wrapped_by("subtract", arithmetic<std::minus<>>(Kind::subtract, "-", kAdd)),
                   "g", "-g"),
    with_gradients(wrapped_by("multiply", arithmetic<std::multiplies<>>(Kind::multiply, "*", kMultiply)),
                   "g * b", "g * a"),
    with_gradients(with(&KindFacts::pole, 1,
                        correct(with_cost({Kind::divide, "/", "/", Form::infix, 2, Typing::real,
                                           kMultiply, real_operator<std::divides<>>}, 2, 3))),
                   "g / b", "-(g * y / b)"),
    // Under a negative base, an exponent that is not quite whole gives NaN.
    with_gradients(deciding(with(&KindFacts::pole, 0,
                                 with_cost({Kind::pow, "pow", "pow", Form::function, 2, Typing::real,
                                            0, power}, 70, 8))),
                   "where(b == 0, 0, g * b * pow(a, b - 1))", "where(a == 0, 0, g * y * log(a))"),
    with_gradients(exact({Kind::maximum, "maximum", "maximum", Form::function, 2, Typing::arithmetic,
                          0, pick_real<std::greater<>>, pick_integer<std::greater<>>}),
                   "where(a < b, 0, where(a == b, 0.5 * g, g))",
                   "where(b < a, 0, where(a == b, 0.5 * g, g))"),
    with_gradients(exact({Kind::minimum, "minimum", "minimum", Form::function, 2, Typing::arithmetic,
                          0, pick_real<std::less<>>, pick_integer<std::less<>>}),
                   "where(b < a, 0, where(a == b, 0.5 * g, g))",
                   "where(a < b, 0, where(a == b, 0.5 * g, g))"),
    with_gradients(limit<std::greater<>>(Kind::clamp_min, "clamp_min", "maximum"),
                   "where(a < b, 0, g)", "where(a < b, g, 0)"),
    with_gradients(limit<std::less<>>(Kind::clamp_max, "clamp_max", "minimum"),
                   "where(b < a, 0, g)", "where(b < a, g, 0)"),

    on_integers(Kind::invert, "~", "invert", Typing::bitwise, kPrefix, invert),
    on_integers(Kind::bit_and, "&", "bit_and", Typing::bitwise, kAnd, integer_operator<std::bit_and<>>),
    on_integers(Kind::bit_or, "|", "bit_or", Typing::bitwise, kOr, integer_operator<std::bit_or<>>),
    on_integers(Kind::remainder, "%", "floor_remainder", Typing::integer, kMultiply, floor_remainder, 12),
    on_integers(Kind::floor_divide, "//", "floor_divide", Typing::integer, kMultiply, floor_divide, 12),
    on_integers(Kind::shift_left, "<<", "shift_left", Typing::integer, kShift, shift_left),
    on_integers(Kind::shift_right, ">>", "shift_right", Typing::integer, kShift, shift_right),

    comparison<std::less<>>(Kind::less, "<"),
    comparison<std::less_equal<>>(Kind::less_equal, "<="),
    comparison<std::greater<>>(Kind::greater, ">"),
    comparison<std::greater_equal<>>(Kind::greater_equal, ">="),
    comparison<std::equal_to<>>(Kind::equal, "=="),
    comparison<std::not_equal_to<>>(Kind::not_equal, "!="),
    with_gradients(exact({Kind::where, "where", "where", Form::function, 3, Typing::choice, 0,
                          choose, choose}),
                   "", "where(a, g, 0)", "where(a, 0, g)"),

    // take() of an input with one value a column, which needs no pass over the row.
    with_gradients(exact({Kind::look_up, "take", "look_up", Form::function, 2, Typing::given}),
                   "where(col == b, g, 0)"),

    // The value of a, with the gradient of b. Only a program that is to be differentiated has it.
    with_gradients(exact({Kind::surrogate, "surrogate", "", Form::function, 2, Typing::given}),
                   "", "g"),

    kMax, kMin, kSum, kProduct,
    // Values that tie pool their weights.
    deciding(searching(picking({Kind::cutoff, "cutoff", "CutoffSearch", Form::reduction, 3,
                                Typing::weighted}))),
    kRunningSum, kRunningProduct, kSuffixSum,
    with_gradients(fold<std::plus<>>(Kind::sum_rows, "sum_rows", "Sum", Form::row_sum, 0), "g"),
    broadcast_sum(Kind::sum_broadcast, "sum_broadcast"),
    with(&KindFacts::has_runs, true, broadcast_sum(Kind::sum_runs, "sum_runs")),
    over_groups(Kind::group_max, kMax), over_groups(Kind::group_min, kMin),
    over_groups(Kind::group_sum, kSum), over_groups(Kind::group_prod, kProduct),

    deciding(with_picks(Kind::top_k, "top_k", 2)),
    with_gradients(with_picks(Kind::gather, "take", 2), "scatter(g, b)"),
    with_gradients(with_cost(with_picks(Kind::scatter, "scatter", 2), 8, 0),
                   "where((b >= 0) & (b < width), take(g, b), 0)"),
    with_picks(Kind::pick_index, "pick_index", 1),
    of_picks(Kind::pick_max, kMax), of_picks(Kind::pick_min, kMin), of_picks(Kind::pick_sum, kSum),
    of_picks(Kind::pick_prod, kProduct), of_picks(Kind::pick_cumsum, kRunningSum),
    of_picks(Kind::pick_cumprod, kRunningProduct), of_picks(Kind::pick_suffix_sum, kSuffixSum),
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

Type type_of(DType dtype) {
  if (is_float(dtype)) return Type::real;
  return facts_of(dtype).family == DTypeFacts::Family::boolean ? Type::boolean : Type::integer;
}

Number load_number(DType dtype, const void* address) {
  return is_float(dtype) ? Number::of_real(load_real(dtype, address))
                         : Number::of_integer(load_integer(dtype, address));
}

void store_number(DType dtype, void* address, Number value) {
  if (is_float(dtype)) return store_real(dtype, address, value.real());
  store_integer(dtype, address, value.integer());
}

std::span<const KindFacts> all_kinds() { return kKinds; }

const KindFacts* group_reduction_named(std::string_view name) {
  for (const KindFacts& facts : kKinds) {
    if (facts.form == Form::group_reduction && facts.name == name) return &facts;
  }
  return nullptr;
}

const KindFacts* over_picks(Kind kind) {
  for (const KindFacts& facts : kKinds) {
    if (facts.form >= Form::pick_reduction && facts.name == facts_of(kind).name) return &facts;
  }
  return nullptr;
}

const KindFacts& facts_of(Kind kind) { return kKinds.at(static_cast<std::size_t>(kind)); }

}  // namespace rowjit
