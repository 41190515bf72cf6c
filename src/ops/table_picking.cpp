// The op table: the k largest, and the choice of experts.
#include "ops/entry.hpp"
#include "ops/rules.hpp"
#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace rowjit {
namespace {

// How many experts a group has, or 0 if no group is dropped.
std::int32_t experts_in_group(const Call& call, std::int64_t experts) {
  const OpDefinition& op = call.op().definition();
  const auto setting = [&](std::string_view name) { return whole_setting(call, name); };
  const std::int64_t groups = setting("groups");
  const std::int64_t kept = setting("top_groups");
  if (kept > groups)
    fail_input("{}: top_groups is {}, but groups is only {}", op.name, kept, groups);
  if (experts % groups != 0)
    fail_input("{}: {} experts cannot be divided into {} equal groups", op.name, experts, groups);
  if (kept == groups) return 0;
  if (setting("k") > experts / groups * kept) {
    fail_input("{}: k is {}, but the top_groups, {} of {}, have only {} experts", op.name,
               setting("k"), kept, groups, experts / groups * kept);
  }
  return checked_group(experts / groups);
}

Setting expert_groups() {
  Setting setting = rules::whole("groups", 1);
  setting.range = std::pair(1.0, double{kLargestGroup});
  setting.constant_at_width = experts_in_group;
  return setting;
}

// The merits with -inf outside the best groups. Nothing else is -inf, so that no such expert wins.
Value within_best_groups(OpWriter& op, const Value& merit) {
  const int size = op.constant("groups");
  const ColumnGroup group{size};
  const double lowest = -largest_finite(compute_type_of(op.dtype()));
  const Value col = op.builder().col();
  Value of_group = max(merit, group);
  if (op.has("bias") && size > 1) {
    const Value is_best = merit == of_group;
    const Value second = where(sum(where(is_best, 1.0, 0.0), group) > 1.5, of_group,
                               max(where(is_best, -rules::kInf, merit), group));
    of_group = of_group + second;
  }
  const Value firsts = top_k(where(col % size == 0, maximum(of_group, lowest), -rules::kInf),
                             op.setting("top_groups"));
  return where(max(scatter(1.0, firsts), group) > 0, maximum(merit, lowest), -rules::kInf);
}

void route(OpWriter& op) {
  const Value x = op.input("x");
  const bool is_sigmoid = op.flag("scoring");
  // Both scores rise with the logits, which rounding has not made equal.
  Value merit = x;
  if (op.has("bias")) merit = (is_sigmoid ? sigmoid(x) : softmax(x)) + op.input("bias");
  if (op.constant("groups") > 0) merit = within_best_groups(op, merit);
  const Value experts = top_k(merit, op.setting("k"));
  const Value logits = take(x, experts);
  Value weights = is_sigmoid ? sigmoid(logits) : take(softmax(x), experts);
  if (op.flag("normalize")) {
    // From the logarithms, as all the scores may be too small for the compute type.
    const Value logs = is_sigmoid ? -softplus(-logits) : logits;
    weights = normalize(exp(logs - detach(max(logs))));
  }
  op.output("weights", weights * op.setting("scale"));
  op.output("indices", experts);
}

}  // namespace

// clang-format off
std::vector<OpEntry> picking_entries() {
  using namespace rules;  // NOLINT(google-build-using-namespace)
  return {
    {.name = "top_k",
     .summary = "The k largest values and their columns, largest first. Of equal values the lower column "
                "comes first, and NaN is the largest.",
     .inputs = {floats("x")},
     .outputs = {per_pick("k", floats("values")), per_pick("k", integers("indices"))},
     .settings = {pick_count("k")},
     .least_width = [](const Call& call) { return whole_setting(call, "k"); },
     .body = [](OpWriter& op) {
       const Value x = op.input("x");
       const Value picks = top_k(x, op.setting("k"));
       op.output("values", take(x, picks));
       op.output("indices", picks);
     }},

    {.name = "route",
     .summary = "The k experts with the highest score + bias, best first, among those of the best top_groups "
                "groups. A group counts as the sum of its best two where there is a bias, and else as its "
                "best. Their weights are their scores, which normalize makes add up to 1, times scale.",
     .inputs = {floats("x"), without_gradient(optional(per_column(any_floats("bias"))))},
     .outputs = {per_pick("k", {"weights", {DType::f64, DType::f32}}), per_pick("k", integers("indices"))},
     .settings = {pick_count("k"), one_name_of("scoring", {"softmax", "sigmoid"}), expert_groups(),
                  pick_count("top_groups", std::int64_t{1}), flag("normalize", true), finite("scale", 1.0)},
     .least_width = [](const Call& call) {
       return whole_setting(call, "groups") * ceil_div(whole_setting(call, "k"), whole_setting(call, "top_groups"));
     },
     .body = route},
  };
}
// clang-format on

}  // namespace rowjit
