#include "ir/sampling.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "ir/parse.hpp"
#include "support/error.hpp"

namespace rowjit {
namespace {

struct SampleNodes {
  Sample sample;
  NodeId weight = 0;
  NodeId max = 0;
};

// A seed must go on drawing the same token, so no step of this may change.
// templates/long_sample.cuh does the same arithmetic.
SampleNodes write_sample(Graph& graph, const SampleOperands& operands) {
  std::map<std::string_view, NodeId> names{
      {"x", operands.logits},
      {"t", operands.temperature},
      {"high", operands.high_word},
      {"low", operands.low_word},
      {"contender", operands.logits},
      {"all", graph.integer(std::numeric_limits<std::int64_t>::max())},
      {"coarse_unit", graph.real(0x1p32)},
      {"unit", graph.real(0x1p62)}};
  const auto set = [&](std::string_view name, std::string_view formula) {
    return names[name] = parse_formula(graph, formula, names);
  };
  const auto take_share = [&](NodeId share) {
    names["p"] = share;
    set("is_valid", "is_valid * (p >= 0) * (p <= 1)");
  };
  const NodeId max = set("top", "max(x)");
  set("is_valid", "(top > -inf) * (t >= 0) * (t < inf)");
  const NodeId exponent = set("d", "where(x == top, 0, (x - top) * (1 / where(t == 0, 1, t)))");
  const NodeId weight = set("w", "exp(d)");
  if (operands.top_k) {
    names["k"] = *operands.top_k;
    set("is_kept", "x >= cutoff(x, 1, where(k > 0, k, all))");
    set("w", "where(is_kept, w, 0)");
    set("contender", "where(is_kept, x, nan)");  // A search passes over NaN without a weight.
  }
  if (operands.top_p) {
    take_share(*operands.top_p);
    set("mass", "integer(w * coarse_unit + 0.5)");
    set("amount", "where(p < 1, integer(ceil(p * sum(mass))), all)");
    set("w", "where(x >= cutoff(contender, mass, amount), w, 0)");
  }
  if (operands.min_p) {
    take_share(*operands.min_p);
    set("w", "where(w >= p, w, 0)");
  }
  // Integers add up alike in any order, so that a row gives the same token in any batch.
  set("mass", "integer(where(t == 0, where(x == top, 1.0, 0.0), w) * (unit / width))");
  set("mark", "where(t == 0, 0, to_below(sum(mass), high, low))");
  return {
      {set("index", "where(is_valid > 0, sum(cumsum(mass) <= mark), -1)"), exponent}, weight, max};
}

// The formula with some of the filters, on inputs that stand for any operands.
struct SampleModel {
  Graph graph;
  SampleOperands operands;
  SampleNodes nodes;

  explicit SampleModel(unsigned filters) {
    const auto setting = [&](const char* name, std::optional<DType> dtype = {}) {
      return graph.input({name, dtype, Extent::row});
    };
    operands = {.logits = graph.input({"x", {}}),
                .temperature = setting("t"),
                .high_word = setting("high", DType::i64),
                .low_word = setting("low", DType::i64)};
    if ((filters & 1U) != 0) operands.top_k = setting("k", DType::i64);
    if ((filters & 2U) != 0) operands.top_p = setting("p");
    if ((filters & 4U) != 0) operands.min_p = setting("m");
    nodes = write_sample(graph, operands);
  }
};

// For each node of the model that its index needs, the program's.
std::optional<std::map<NodeId, NodeId>> counterparts(const SampleModel& model,
                                                     const Program& program, NodeId index) {
  std::map<NodeId, NodeId> found;
  for (std::vector pending{std::pair(model.nodes.sample.index, index)}; !pending.empty();) {
    const auto [wanted_id, id] = pending.back();
    pending.pop_back();
    const auto [place, is_new] = found.emplace(wanted_id, id);
    const Node& wanted = model.graph[wanted_id];
    const Node& node = program[id];
    if (place->second != id || wanted.type != node.type) return std::nullopt;
    if (wanted.kind == Kind::input) {
      if (varies_along_row(wanted.level) != varies_along_row(node.level)) return std::nullopt;
    } else if (wanted.kind != node.kind || wanted.payload != node.payload) {
      return std::nullopt;
    }
    for (std::size_t i = 0; is_new && i < wanted.operands().size(); ++i)
      pending.emplace_back(wanted.slots[i], node.slots[i]);
  }
  return found;
}

std::optional<SampleMatch> as_sample(const SampleModel& model, const Program& program, NodeId id) {
  const auto found = counterparts(model, program, id);
  if (!found) return std::nullopt;
  const NodeId weight = found->at(model.nodes.weight);
  SampleMatch match{model.operands, program[id].slots[1], found->at(model.nodes.max)};
  // Before a cast, exp() is another function.
  if (program.shortcuts[weight] || use_counts(program)[match.token] > 1) return std::nullopt;
  SampleOperands& own = match.operands;
  for (NodeId* each : {&own.logits, &own.temperature, &own.high_word, &own.low_word})
    *each = found->at(*each);
  for (std::optional<NodeId>* filter : {&own.top_k, &own.top_p, &own.min_p}) {
    if (*filter) *filter = found->at(**filter);
  }
  for (NodeId sum = weight; sum < program.size(); ++sum) {
    if (program[sum].kind == Kind::sum && program[sum].slots[0] == weight)
      match.sum_of_weights = sum;
  }
  return match;
}

}  // namespace

std::vector<NodeId> SampleOperands::all() const {
  std::vector<NodeId> nodes{logits, temperature, high_word, low_word};
  for (const std::optional<NodeId>& filter : {top_k, top_p, min_p}) {
    if (filter) nodes.push_back(*filter);
  }
  return nodes;
}

Sample add_sample(Graph& graph, SampleOperands operands) {
  if (!varies_along_row(graph[operands.logits].level))
    fail_input("the first argument of sample must have a value for each column");
  operands.logits = graph.convert(operands.logits, Type::real);
  const auto as_setting = [&](std::string_view name, NodeId id, Type type) {
    if (varies_along_row(graph[id].level) || graph[id].picks)
      fail_input("the {} of sample must be the same along the row", name);
    if (graph[id].type > type)
      fail_input("the {} of sample must be an integer; integer() makes one", name);
    // Any other value that is out of range gives the token -1.
    const double value = graph[id].payload.as_real(graph[id].type);
    const double most = name == "temperature" ? 1e30 : 1;
    if (graph[id].kind == Kind::constant && type == Type::real && !(value >= 0 && value <= most))
      fail_input("the {} of sample is {}, but must be from 0 to {}", name, value, most);
    return graph.convert(id, type);
  };
  operands.temperature = as_setting("temperature", operands.temperature, Type::real);
  if (operands.top_k) operands.top_k = as_setting("top_k", *operands.top_k, Type::integer);
  if (operands.top_p) operands.top_p = as_setting("top_p", *operands.top_p, Type::real);
  if (operands.min_p) operands.min_p = as_setting("min_p", *operands.min_p, Type::real);
  return write_sample(graph, operands).sample;
}

std::vector<SampleMatch> find_samples(const Program& program) {
  std::vector<SampleMatch> matches;
  for (NodeId id = 0; program.has_scan && id < program.size(); ++id) {
    if (program[id].kind != Kind::where || program[program[id].slots[1]].kind != Kind::sum)
      continue;
    static const std::array models{SampleModel(0), SampleModel(1), SampleModel(2), SampleModel(3),
                                   SampleModel(4), SampleModel(5), SampleModel(6), SampleModel(7)};
    for (const SampleModel& model : models) {
      if (const auto match = as_sample(model, program, id)) matches.push_back(*match);
    }
  }
  return matches;
}

}  // namespace rowjit
