#include "ir/functions.hpp"

#include <algorithm>
#include <cmath>

#include "ir/differentiate.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

using Arguments = std::span<const NodeId>;

NodeId mean(Graph& g, Arguments a) {
  return g.apply(Kind::divide, {g.apply(Kind::sum, a), g.position(Kind::width)});
}

NodeId normalize(Graph& g, Arguments a) {
  return g.apply(Kind::divide, {a[0], g.apply(Kind::sum, a)});
}

// Not maximum(), whose gradient at 0 is a half.
NodeId relu(Graph& g, Arguments a) {
  const NodeId zero = g.integer(0);
  return g.apply(Kind::where, {g.apply(Kind::less_equal, {a[0], zero}), zero, a[0]});
}

NodeId argmax(Graph& g, Arguments a) {
  const NodeId col = g.position(Kind::col);
  const NodeId is_max = g.apply(Kind::equal, {a[0], g.apply(Kind::max, a)});
  NodeId place = g.apply(Kind::where, {is_max, col, g.position(Kind::width)});
  if (g[a[0]].type == Type::real)
    place = g.apply(Kind::where, {g.apply(Kind::isnan, a), col, place});
  return g.apply(Kind::min, {place});
}

NodeId take(Graph& g, Arguments a) {
  const NodeId index = a[1];
  if (g[index].type != Type::integer || varies_along_row(g[index].level)) {
    fail_input(
        "the index of take must be one integer a row, such as that of 'input t: i64 per row'");
  }
  if (const Node& from = g[a[0]];
      from.kind == Kind::input && from.level == Level::column && from.type != Type::boolean) {
    return g.look_up(a[0], index);
  }
  const NodeId zero = g.integer(0);
  const NodeId is_chosen = g.apply(Kind::equal, {g.position(Kind::col), index});
  const NodeId chosen = g.apply(Kind::sum, {g.apply(Kind::where, {is_chosen, a[0], zero})});
  if (g[chosen].type != Type::real) return chosen;
  const NodeId nan = g.real(std::nan(""));
  const NodeId is_before_end = g.apply(Kind::less, {index, g.position(Kind::width)});
  return g.apply(Kind::where, {g.apply(Kind::less, {index, zero}), nan,
                               g.apply(Kind::where, {is_before_end, chosen, nan})});
}

NodeId gradient(Graph& g, Arguments a) {
  if (g[a[0]].type != Type::real || g[a[1]].type != Type::real || g[a[1]].kind != Kind::input)
    fail_input("gradient takes a real value and a floating-point input");
  const std::vector<Node> nodes = g.unfinished().nodes;
  const Extent extent = g.unfinished().inputs[g[a[1]].index()].extent;
  return differentiate(nodes, g, std::identity(), {{a[0], g.real(1)}}, {{a[1], extent}}).front();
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

struct Composite {
  std::string_view name;
  int arity;
  NodeId (*build)(Graph&, Arguments);
};

constexpr std::array<Composite, 10> kComposites{{{"mean", 1, mean},
                                                 {"normalize", 1, normalize},
                                                 {"argmax", 1, argmax},
                                                 {"take", 2, take},
                                                 {"relu", 1, relu},
                                                 {"gradient", 2, gradient},
                                                 {"random_bits", 0, random_bits},
                                                 {"uniform", 0, draw<Kind::to_uniform>},
                                                 {"normal", 0, draw<Kind::to_normal>},
                                                 {"philox", 4, philox_word}}};

bool is_callable(const KindFacts& facts) {
  return facts.typing != Typing::given && !facts.follows_output && is_identifier(facts.name);
}

void check_arity(std::string_view name, int arity, Arguments arguments) {
  if (std::ssize(arguments) == arity) return;
  const bool means_elementwise = arguments.size() == 2 && (name == "max" || name == "min");
  fail_input("{} takes {} argument{}, not {}{}", name, arity, arity == 1 ? "" : "s",
             arguments.size(),
             means_elementwise ? fmt::format("; did you mean {}imum?", name) : "");
}

}  // namespace

NodeId call_function(Graph& graph, std::string_view name, Arguments arguments) {
  std::vector<std::string> names = names_of(kComposites);
  for (const Composite& composite : kComposites) {
    if (composite.name != name) continue;
    check_arity(name, composite.arity, arguments);
    return composite.build(graph, arguments);
  }
  for (const KindFacts& facts : all_kinds()) {
    if (!is_callable(facts)) continue;
    names.emplace_back(facts.name);
    if (facts.name != name) continue;
    check_arity(name, facts.arity, arguments);
    return graph.apply(facts.kind, arguments);
  }
  std::ranges::sort(names);
  fail_input("unknown function {}; {}", quote(name), suggest(name, names));
}

}  // namespace rowjit
