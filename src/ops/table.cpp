#include "ops/table.hpp"

#include "ops/definition.hpp"
#include "rowjit/builder.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

struct Entry {
  std::string_view name;
  std::vector<std::string_view> flags;
  Accuracy accuracy;
  void (*body)(Builder&);
};

constexpr Accuracy kProbabilities{.f32 = {2e-5, 0}, .f64 = {1e-12, 0}};

// The logarithm turns the sum's relative error into an absolute one.
constexpr Accuracy kLogarithms{.f32 = {5e-7, 4e-6}, .f64 = {1e-15, 1e-14}};

std::vector<Entry> entries() {
  return {
      {.name = "softmax",
       .flags = {},
       .accuracy = kProbabilities,
       .body =
           [](Builder& b) {
             const Value x = b.input("x");
             b.output("y", normalize(exp(x - max(x))));
           }},
      {.name = "log_softmax",
       .flags = {},
       .accuracy = kLogarithms,
       .body =
           [](Builder& b) {
             const Value x = b.input("x");
             const Value shifted = x - max(x);
             b.output("y", shifted - log(sum(exp(shifted))));
           }},
      {.name = "logsumexp",
       .flags = {kKeepdim},
       .accuracy = kLogarithms,
       .body =
           [](Builder& b) {
             const Value x = b.input("x");
             const Value peak = max(x);
             b.output("y", where(isinf(peak), peak, peak + log(sum(exp(x - peak)))));
           }},
  };
}

Op build(const Entry& entry) {
  Builder builder;
  entry.body(builder);
  OpDefinition definition = builder.build(entry.name).definition();
  for (const std::string_view flag : entry.flags) {
    definition.settings.push_back({.name = std::string(flag), .is_flag = true});
  }
  definition.accuracy = entry.accuracy;
  return Op(std::make_shared<const OpDefinition>(std::move(definition)));
}

}  // namespace

const std::vector<Op>& builtin_ops() {
  static const std::vector<Op> ops = [] {
    std::vector<Op> built;
    for (const Entry& entry : entries()) built.push_back(build(entry));
    return built;
  }();
  return ops;
}

Op Op::builtin(std::string_view name) {
  const std::string wanted = lower_case(name);
  for (const Op& op : builtin_ops()) {
    if (op.name() == wanted) return op;
  }
  fail_input("unknown op {}; {}", quote(name), suggest(name, names_of(entries())));
}

}  // namespace rowjit
