#include "ir/functions.hpp"

#include <algorithm>
#include <cmath>

#include "ir/differentiate.hpp"
#include "ir/parse.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

using Arguments = std::span<const NodeId>;

// A function of the arguments a, b and c.
struct Formula {
  std::string_view name;
  int arity;
  std::string_view text;
  bool takes_group = false;
};

// clang-format off
constexpr std::array<Formula, 9> kFormulas{{
    {"relu", 1, "where(a <= 0, 0, a)"},  // Not maximum(), whose gradient at 0 is a half.
    {"clamp", 3, "clamp_max(clamp_min(a, b), c)"},
    {"gelu", 1, "a * 0.5 * (1 + erf(a * 0.7071067811865476))"},
    {"gelu_tanh", 1, "0.5 * a * (1 + tanh(0.7978845608028654 * (a + 0.044715 * (a * a * a))))"},
    {"normalize", 1, "a / sum(a)", true},
    {"softmax", 1, "normalize(exp(a - max(a)))", true},
    {"log_softmax", 1, "a - max(a) - log(sum(exp(a - max(a))))", true},
    {"logsumexp", 1, "where(isinf(max(a)), max(a), max(a) + log(sum(exp(a - max(a)))))", true},
    {"variance", 1, "mean((a - mean(a)) * (a - mean(a)))", true},
}};
// clang-format on

// Among the picks, for a value that has one for each, and else among the columns.
NodeId place_in(Graph& g, NodeId value) {
  return g[value].picks ? g.apply(Kind::pick_index, {value}) : g.position(Kind::col);
}

NodeId length_of(Graph& g, NodeId value) {
  return g[value].picks ? g.count_of(g[value].picks) : g.position(Kind::width);
}

NodeId mean(Graph& g, NodeId value, std::int32_t group) {
  const NodeId sum = g.reduce(Kind::sum, value, group);
  return g.apply(Kind::divide,
                 {sum, group == 0 ? length_of(g, value) : g.reduce(Kind::sum, g.real(1), group)});
}

NodeId argmax(Graph& g, NodeId value, std::int32_t group) {
  const NodeId col = place_in(g, value);
  const NodeId is_max = g.apply(Kind::equal, {value, g.reduce(Kind::max, value, group)});
  NodeId place = g.apply(Kind::where, {is_max, col, length_of(g, value)});
  if (g[value].type == Type::real)
    place = g.apply(Kind::where, {g.apply(Kind::isnan, {value}), col, place});
  return g.reduce(Kind::min, place, group);
}

struct Reducer {
  std::string_view name;
  NodeId (*build)(Graph&, NodeId, std::int32_t);
};

constexpr std::array<Reducer, 2> kReducers{{{"mean", mean}, {"argmax", argmax}}};

NodeId take(Graph& g, Arguments a) {
  const NodeId index = a[1];
  if (g[index].picks) return g.apply(Kind::gather, a);
  if (g[index].type != Type::integer || varies_along_row(g[index].level)) {
    fail_input(
        "the index of take must be one integer a row, such as that of 'input t: i64 per row', "
        "or one for each pick");
  }
  if (const Node& from = g[a[0]];
      from.kind == Kind::input && from.level == Level::column && from.type != Type::boolean) {
    return g.look_up(a[0], index);
  }
  const NodeId zero = g.integer(0);
  const NodeId is_chosen = g.apply(Kind::equal, {place_in(g, a[0]), index});
  const NodeId chosen = g.apply(Kind::sum, {g.apply(Kind::where, {is_chosen, a[0], zero})});
  if (g[chosen].type != Type::real) return chosen;
  const NodeId nan = g.real(std::nan(""));
  const NodeId is_before_end = g.apply(Kind::less, {index, length_of(g, a[0])});
  return g.apply(Kind::where, {g.apply(Kind::less, {index, zero}), nan,
                               g.apply(Kind::where, {is_before_end, chosen, nan})});
}

NodeId gradient(Graph& g, Arguments a) {
  if (g[a[0]].type != Type::real || g[a[1]].type != Type::real || g[a[1]].kind != Kind::input)
    fail_input("gradient takes a real value and a floating-point input");
  const std::vector<Node> nodes = g.unfinished().nodes;
  if (!g.unfinished().inputs[g[a[1]].index()].index.empty()) fail_input("a table has no gradient");
  const Extent extent = g.unfinished().inputs[g[a[1]].index()].extent;
  return differentiate(nodes, g, std::identity(), {{a[0], g.real(1)}}, {{a[1], {extent}}}).front();
}

NodeId unpack_bits(Graph& g, Arguments a) {
  const Node words = g[a[0]];
  if (words.type != Type::integer || words.group == 0 || words.group > 64) {
    fail_input(
        "unpack_bits takes an integer for each group of up to 64 columns, such as 'input mask: i32 "
        "per group=32'");
  }
  if (words.kind == Kind::input) {
    const Input& input = g.unfinished().inputs[words.index()];
    if (const int bits = 8 * size_of(input.dtype.value()); words.group > bits) {
      fail_input("{} is {}, which has {} bits, so unpack_bits cannot fill groups of {} from it",
                 quote(input.name), name_of(*input.dtype), bits, words.group);
    }
  }
  return parse_formula(g, "((a >> (col % n)) & 1) != 0",
                       {{"a", a[0]}, {"n", g.integer(words.group)}});
}

NodeId random_bits(Graph& g, Arguments /*none*/) {
  const NodeId seed = g.integer_named(kSeed);
  return g.philox(seed, g.integer_named(kOffset), g.position(Kind::element_index));
}

template <Kind Convert>
NodeId draw(Graph& g, Arguments none) {
  return g.apply(Convert, {random_bits(g, none), random_bits(g, none)});
}

NodeId philox_word(Graph& g, Arguments a) {
  if (g[a[3]].kind != Kind::constant || g[a[3]].type != Type::integer)
    fail_input("the lane of philox must be a whole number, written out");
  return g.philox(a[0], a[1], a[2], g[a[3]].payload.integer());
}

// A row with a seed or an offset of its own starts a stream.
std::pair<NodeId, NodeId> words_for_row(Graph& g) {
  const NodeId seed = g.integer_named(kSeed);
  const NodeId offset = g.integer_named(kOffset);
  const bool has_own = varies_by_row(g[seed].level | g[offset].level);
  const NodeId position = has_own ? g.integer(0) : g.position(Kind::row_index);
  const NodeId high = g.philox(seed, offset, position);
  return {high, g.philox(seed, offset, position)};
}

struct Composite {
  std::string_view name;
  int arity;
  NodeId (*build)(Graph&, Arguments);
};

constexpr std::array<Composite, 7> kComposites{{{"take", 2, take},
                                                {"gradient", 2, gradient},
                                                {"unpack_bits", 1, unpack_bits},
                                                {"random_bits", 0, random_bits},
                                                {"uniform", 0, draw<Kind::to_uniform>},
                                                {"normal", 0, draw<Kind::to_normal>},
                                                {"philox", 4, philox_word}}};

bool is_callable(const KindFacts& facts) {
  return facts.typing != Typing::given && !facts.follows_output &&
         facts.form != Form::group_reduction && facts.form < Form::pick_reduction &&
         facts.kind != Kind::gather && is_identifier(facts.name);
}

void check_arity(std::string_view name, int arity, Arguments arguments) {
  if (std::ssize(arguments) == arity) return;
  const bool means_elementwise = arguments.size() == 2 && (name == "max" || name == "min");
  fail_input("{} takes {} argument{}, not {}{}", name, arity, arity == 1 ? "" : "s",
             arguments.size(),
             means_elementwise ? fmt::format("; did you mean {}imum?", name) : "");
}

template <class Table>
auto entry_of(const Table& table, std::string_view name) -> const typename Table::value_type* {
  const auto found = std::ranges::find(table, name, &Table::value_type::name);
  return found != table.end() ? &*found : nullptr;
}

const KindFacts* callable_kind(std::string_view name) {
  const auto found = std::ranges::find_if(all_kinds(), [&](const KindFacts& facts) {
    return facts.name == name && is_callable(facts);
  });
  return found != all_kinds().end() ? &*found : nullptr;
}

[[noreturn]] void fail_unknown_function(std::string_view name) {
  std::vector<std::string> names{"cast", std::string(kSample)};
  for (const auto& more : {names_of(kFormulas), names_of(kReducers), names_of(kComposites)})
    names.insert(names.end(), more.begin(), more.end());
  for (const KindFacts& facts : all_kinds()) {
    if (is_callable(facts)) names.emplace_back(facts.name);
  }
  std::ranges::sort(names);
  fail_input("unknown function {}; {}", quote(name), suggest(name, names));
}

}  // namespace

Sample call_sample(Graph& graph, NodeId logits, const SampleSettings& settings) {
  const auto [temperature, top_k, top_p, min_p] = settings;
  const auto [high, low] = words_for_row(graph);
  return add_sample(
      graph, {logits, temperature ? *temperature : graph.real(1), top_k, top_p, min_p, high, low});
}

bool is_builtin_function(std::string_view name) {
  return name == kSample || entry_of(kFormulas, name) != nullptr ||
         entry_of(kReducers, name) != nullptr || entry_of(kComposites, name) != nullptr ||
         callable_kind(name) != nullptr;
}

bool takes_group(std::string_view name) {
  if (const Formula* formula = entry_of(kFormulas, name)) return formula->takes_group;
  return entry_of(kReducers, name) != nullptr || group_reduction_named(name) != nullptr;
}

NodeId call_function(Graph& graph, std::string_view name, Arguments arguments, std::int32_t group) {
  const auto check = [&](int arity) {
    check_arity(name, arity, arguments);
    if (group == 0 || takes_group(name)) return;
    fail_input("{} takes no group; max, min, sum, prod, mean, argmax and what is made of them do",
               name);
  };
  if (name == kSample) {
    SampleSettings settings;
    check(std::clamp(int(arguments.size()), 1, 1 + int(settings.size())));
    std::ranges::copy(arguments.subspan(1), settings.begin());
    return call_sample(graph, arguments[0], settings).index;
  }
  if (const Formula* formula = entry_of(kFormulas, name)) {
    check(formula->arity);
    std::map<std::string_view, NodeId> names;
    for (std::size_t i = 0; i < arguments.size(); ++i)
      names[std::string_view("abc").substr(i, 1)] = arguments[i];
    return parse_formula(graph, formula->text, names, group);
  }
  if (const Reducer* reducer = entry_of(kReducers, name)) {
    check(1);
    return reducer->build(graph, arguments[0], group);
  }
  if (const Composite* composite = entry_of(kComposites, name)) {
    check(composite->arity);
    return composite->build(graph, arguments);
  }
  const KindFacts* facts = callable_kind(name);
  if (facts == nullptr) fail_unknown_function(name);
  check(facts->arity);
  return group == 0 ? graph.apply(facts->kind, arguments)
                    : graph.reduce(facts->kind, arguments[0], group);
}

}  // namespace rowjit
