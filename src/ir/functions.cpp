#include "ir/functions.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

using Arguments = std::span<const NodeId>;

template <class... Operands>
NodeId make(Graph& graph, Kind kind, Operands... operands) {
  return graph.apply(kind, std::array{operands...});
}

NodeId integer(Graph& graph, std::int64_t value) {
  return graph.constant(Type::integer, Number::of_integer(value));
}

NodeId mean(Graph& g, Arguments a) {
  return make(g, Kind::divide, make(g, Kind::sum, a[0]), g.position(Kind::width));
}

NodeId normalize(Graph& g, Arguments a) {
  return make(g, Kind::divide, a[0], make(g, Kind::sum, a[0]));
}

NodeId relu(Graph& g, Arguments a) { return make(g, Kind::maximum, a[0], integer(g, 0)); }

NodeId sigmoid(Graph& g, Arguments a) {
  const NodeId one = integer(g, 1);
  return make(g, Kind::divide, one,
              make(g, Kind::add, one, make(g, Kind::exp, make(g, Kind::negate, a[0]))));
}

NodeId argmax(Graph& g, Arguments a) {
  const NodeId col = g.position(Kind::col);
  const NodeId is_max = make(g, Kind::equal, a[0], make(g, Kind::max, a[0]));
  NodeId place = make(g, Kind::where, is_max, col, g.position(Kind::width));
  if (g[a[0]].type == Type::real) {
    place = make(g, Kind::where, make(g, Kind::isnan, a[0]), col, place);
  }
  return make(g, Kind::min, place);
}

NodeId take(Graph& g, Arguments a) {
  const NodeId index = a[1];
  if (g[index].type != Type::integer || varies_along_row(g[index].level)) {
    fail_input(
        "the index of take must be one integer a row, such as that of 'input t: i64 per row'");
  }
  const NodeId zero = integer(g, 0);
  const NodeId is_chosen = make(g, Kind::equal, g.position(Kind::col), index);
  const NodeId chosen = make(g, Kind::sum, make(g, Kind::where, is_chosen, a[0], zero));
  if (g[chosen].type != Type::real) return chosen;
  const NodeId nan = g.constant(Type::real, Number::of_real(std::nan("")));
  const NodeId is_before_end = make(g, Kind::less, index, g.position(Kind::width));
  return make(g, Kind::where, make(g, Kind::less, index, zero), nan,
              make(g, Kind::where, is_before_end, chosen, nan));
}

struct Composite {
  std::string_view name;
  int arity;
  NodeId (*build)(Graph&, Arguments);
};

constexpr std::array<Composite, 6> kComposites{{{"mean", 1, mean},
                                                {"normalize", 1, normalize},
                                                {"argmax", 1, argmax},
                                                {"take", 2, take},
                                                {"relu", 1, relu},
                                                {"sigmoid", 1, sigmoid}}};

bool is_callable(const KindFacts& facts) {
  return facts.typing != Typing::given && is_identifier(facts.name);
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
