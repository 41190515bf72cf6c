// The op table: softmaxes, scans and ranges.
#include "ops/entry.hpp"
#include "ops/rules.hpp"

namespace rowjit {
namespace {

constexpr FixedBounds kProbabilities{.f32 = {2e-5, 0}, .f64 = {1e-12, 0}};

// The logarithm turns the sum's relative error into an absolute one.
constexpr FixedBounds kLogarithms{.f32 = {5e-7, 4e-6}, .f64 = {1e-15, 1e-14}};

}  // namespace

// clang-format off
std::vector<OpEntry> plain_entries() {
  using namespace rules;  // NOLINT(google-build-using-namespace)
  return {
    {.name = "softmax",
     .summary = "exp(x) / sum(exp(x)).",
     .inputs = {floats("x")}, .outputs = {result("y")},
     .accuracy = kProbabilities,
     .body = [](OpWriter& op) {
       const Value x = op.input("x");
       op.output("y", normalize(exp(x - max(x))));
     }},

    {.name = "log_softmax",
     .summary = "x - log(sum(exp(x))).",
     .inputs = {floats("x")}, .outputs = {result("y")},
     .accuracy = kLogarithms,
     .body = [](OpWriter& op) {
       const Value x = op.input("x");
       const Value shifted = x - max(x);
       op.output("y", shifted - log(sum(exp(shifted))));
     }},

    {.name = "logsumexp",
     .summary = "log(sum(exp(x))). With keepdim each reduced axis stays, with size 1.",
     .inputs = {floats("x")}, .outputs = {per_row(result("y"))},
     .settings = {flag(kKeepdim)},
     .accuracy = kLogarithms,
     .body = [](OpWriter& op) {
       const Value x = op.input("x");
       const Value peak = max(x);
       const Value y = peak + log(sum(exp(x - peak)));
       op.output("y", op.is_for_gradient() ? y : where(isinf(peak), peak, y));
     }},

    {.name = "masked_softmax",
     .summary = "The softmax of x * scale + bias over the columns that are kept: where mask is "
                "true, before lengths, and, if causal, up to the diagonal that ends at the bottom "
                "right. The others, and a row with nothing kept, are 0.",
     .inputs = {floats("x"), optional(booleans("mask")), optional(any_floats("bias")),
                optional(per_row(integers("lengths")))},
     .outputs = {result("y")},
     .settings = {finite("scale", 1.0), flag("causal")},
     .body = [](OpWriter& op) {
       Builder& b = op.builder();
       const Value x = op.input("x");
       const Value scale = op.setting("scale");
       const Value bias = op.has("bias") ? op.input("bias") : 0;
       const Value mask = op.has("mask") ? op.input("mask") : 0;
       std::optional<Value> end;  // The first column that is not kept.
       if (op.has("lengths")) end = op.input("lengths");
       if (op.flag("causal")) {
         const Value past_diagonal = b.row() + b.width() - b.height() + 1;
         end = end ? minimum(*end, past_diagonal) : past_diagonal;
       }
       const auto if_kept = [&](Value value, double otherwise) {
         if (op.has("mask")) value = where(mask, value, otherwise);
         return end ? where(b.col() < *end, value, otherwise) : value;
       };
       // Until they are centred, the scores are smaller by `rate`, so that none overflows.
       const Value rate = op.has("bias") ? maximum(2 * abs(scale), 2) : maximum(abs(scale), 1);
       const Value small = if_kept(op.has("bias") ? x * (scale / rate) + bias * (1 / rate) : x * (scale / rate), -kInf);
       const Value z = if_kept(op.has("bias") ? x * scale + bias : x * scale, -kInf);
       const Value d = op.guarded((small - max(small)) * rate, z - max(z));
       const Value is_empty = max(small) == -kInf;
       const Value y = normalize(exp(d));
       if (op.is_for_gradient()) return op.output("y", where(is_empty, 0, y));
       if (end) end = where(is_empty, 0, *end);  // Then one choice for each element serves both.
       op.output("y", if_kept(end ? y : where(is_empty, 0, y), 0));
     }},

    {.name = "cumsum",
     .summary = "The running sum along the axis.",
     .inputs = {floats("x")}, .outputs = {result("y")},
     .body = [](OpWriter& op) {
       // Threads add runs of columns, whose sums can be twice the largest running sum.
       const Value x = op.input("x");
       op.output("y", op.guarded(cumsum(x * 0.5) * 2, cumsum(x)));
     }},

    {.name = "cumprod",
     .summary = "The running product along the axis.",
     .inputs = {floats("x")}, .outputs = {result("y")},
     .body = [](OpWriter& op) { op.output("y", cumprod(op.input("x"))); }},

    {.name = "arange",
     .summary = "start + step * i, for ceil((end - start) / step) values of i. Integers are exact.",
     .outputs = {of_rank({1, 1}, numbers("y"))},
     .settings = {finite("start", 0.0), finite("end"), finite("step", 1.0)},
     .shape_rule = ShapeRule::range,
     .body = [](OpWriter& op) {
       const Value start = op.setting("start");
       const Value step = op.setting("step");
       const Value col = op.builder().col();
       // From the lowest value to the highest, step * col is twice the highest.
       op.output("y", is_float(op.dtype()) ? (start * 0.5 + step * 0.5 * col) * 2 : start + step * col);
     }},
  };
}
// clang-format on

}  // namespace rowjit
