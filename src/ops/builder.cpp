#include "rowjit/builder.hpp"

#include <vector>

#include "ir/graph.hpp"
#include "ops/definition.hpp"
#include "support/error.hpp"

namespace rowjit {

struct ValueAccess {
  static Value make(const std::shared_ptr<Graph>& graph, NodeId node) {
    Value value(0);
    value.graph_ = graph;
    value.node_ = node;
    return value;
  }

  static NodeId node_in(const std::shared_ptr<Graph>& graph, const Value& value) {
    if (!value.graph_) {
      return value.is_integer_ ? graph->constant(Type::integer, Number::of_integer(value.integer_))
                               : graph->constant(Type::real, Number::of_real(value.real_));
    }
    if (value.graph_ != graph) fail_input("values from two different builders cannot be combined");
    return value.node_;
  }

  static const std::shared_ptr<Graph>& graph_of(Kind kind, std::initializer_list<Value> operands) {
    for (const Value& operand : operands) {
      if (operand.graph_) return operand.graph_;
    }
    fail_input("'{}' needs a value from a builder, but was given only plain numbers",
               facts_of(kind).name);
  }
};

namespace {

Value apply(Kind kind, std::initializer_list<Value> operands) {
  const std::shared_ptr<Graph>& graph = ValueAccess::graph_of(kind, operands);
  std::vector<NodeId> nodes;
  for (const Value& operand : operands) nodes.push_back(ValueAccess::node_in(graph, operand));
  return ValueAccess::make(graph, graph->apply(kind, nodes));
}

}  // namespace

Builder::Builder() : graph_(std::make_shared<Graph>()) {}

Value Builder::input(std::string_view name) {
  return ValueAccess::make(graph_, graph_->input(name));
}

Value Builder::param(std::string_view name, double default_value) {
  return ValueAccess::make(graph_, graph_->param(name, default_value));
}

Value Builder::col() { return ValueAccess::make(graph_, graph_->col()); }

Value Builder::width() { return ValueAccess::make(graph_, graph_->width()); }

void Builder::output(std::string_view name, const Value& value) {
  graph_->output(name, ValueAccess::node_in(graph_, value));
}

Op Builder::build(std::string_view name) const {
  auto definition = std::make_shared<OpDefinition>();
  definition->program = graph_->finish(name);
  definition->settings = settings_of(definition->program);
  return Op(std::move(definition));
}

Value operator-(const Value& a) { return apply(Kind::negate, {a}); }
Value operator+(const Value& a, const Value& b) { return apply(Kind::add, {a, b}); }
Value operator-(const Value& a, const Value& b) { return apply(Kind::subtract, {a, b}); }
Value operator*(const Value& a, const Value& b) { return apply(Kind::multiply, {a, b}); }
Value operator/(const Value& a, const Value& b) { return apply(Kind::divide, {a, b}); }

Value operator<(const Value& a, const Value& b) { return apply(Kind::less, {a, b}); }
Value operator<=(const Value& a, const Value& b) { return apply(Kind::less_equal, {a, b}); }
Value operator>(const Value& a, const Value& b) { return apply(Kind::greater, {a, b}); }
Value operator>=(const Value& a, const Value& b) { return apply(Kind::greater_equal, {a, b}); }
Value operator==(const Value& a, const Value& b) { return apply(Kind::equal, {a, b}); }
Value operator!=(const Value& a, const Value& b) { return apply(Kind::not_equal, {a, b}); }

Value where(const Value& condition, const Value& if_true, const Value& if_false) {
  return apply(Kind::where, {condition, if_true, if_false});
}

Value abs(const Value& a) { return apply(Kind::abs, {a}); }
Value exp(const Value& a) { return apply(Kind::exp, {a}); }
Value log(const Value& a) { return apply(Kind::log, {a}); }
Value sqrt(const Value& a) { return apply(Kind::sqrt, {a}); }
Value isinf(const Value& a) { return apply(Kind::isinf, {a}); }

Value maximum(const Value& a, const Value& b) { return apply(Kind::maximum, {a, b}); }
Value minimum(const Value& a, const Value& b) { return apply(Kind::minimum, {a, b}); }

Value max(const Value& a) { return apply(Kind::max, {a}); }
Value min(const Value& a) { return apply(Kind::min, {a}); }
Value sum(const Value& a) { return apply(Kind::sum, {a}); }

Value mean(const Value& a) {
  const std::shared_ptr<Graph> graph = ValueAccess::graph_of(Kind::sum, {a});
  return sum(a) / ValueAccess::make(graph, graph->width());
}

Value normalize(const Value& a) { return a / sum(a); }

}  // namespace rowjit
