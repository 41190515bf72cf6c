#include "bench/costs/catalog.hpp"

#include <map>

#include "ops/check.hpp"
#include "ops/table.hpp"
#include "rowjit/pattern.hpp"
#include "support/embedded.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
std::span<const EmbeddedFile> example_programs();    // Of configs/programs/.
std::span<const EmbeddedFile> benchmark_programs();  // Of tools/bench/programs/.
}  // namespace rowjit

namespace rowjit::costs {
namespace {

using Patterns = std::map<std::string, CallPattern>;

Patterns make_patterns() {
  Patterns all;
  const auto add = [&](const std::string& name, const Op& op,
                       const std::vector<std::string>& operands = {}) -> Call& {
    return all.emplace(name, CallPattern{.call = Call(op), .operands = operands})
        .first->second.call;
  };
  for (const auto files : {example_programs(), benchmark_programs()}) {
    for (const EmbeddedFile& file : files) {
      const std::string name = std::filesystem::path(file.name).stem();
      add(name, Op::parse(file.text, name));
    }
  }
  for (const char* name : {"softmax", "log_softmax", "logsumexp", "cumsum", "cross_entropy",
                           "token_logprobs", "uniform", "normal", "kl_div", "rope"})
    add(name, Op::builtin(name));
  for (const char* name : {"softmax", "swiglu", "l2_normalize"})
    add(name + std::string("_backward"), all.at(name).call.op().backward());
  const Op rms_norm = Op::builtin("rms_norm");
  const Op layer_norm = Op::builtin("layer_norm");
  add("rms_norm", rms_norm, {"weight", "y"});
  add("rms_norm_residual", rms_norm, {"weight", "residual"});
  add("rms_norm_backward", rms_norm.backward(), {"weight"});
  add("rms_norm_residual_backward", rms_norm.backward(), {"weight", "dy", "dsum", "dx", "dweight"});
  add("layer_norm", layer_norm, {"weight", "bias"});
  add("layer_norm_backward", layer_norm.backward(), {"weight", "bias"});
  add("cross_entropy_loss", Op::builtin("cross_entropy"), {"loss"});
  add("cross_entropy_rows", Op::builtin("cross_entropy"), {"loss"}).set("reduction", "none");
  add("swiglu_packed", Op::builtin("swiglu"));
  add("swiglu_packed_backward", Op::builtin("swiglu").backward());
  add("geglu", Op::builtin("geglu"), {"up"}).set("tanh", true);
  add("jsd_op", Op::builtin("jsd"));
  add("causal_softmax", Op::builtin("masked_softmax")).set("causal", true);
  add("dropout", Op::builtin("dropout")).set("p", 0.1);
  add("softmax_dropout", Op::builtin("softmax_dropout")).set("p", 0.1);
  const Op sample = Op::builtin("sample");
  add("sample", sample, {"index"});
  add("sample_top_p", sample, {"index"}).set("top_p", 0.9);
  add("sample_top_k", sample, {"index"}).set("top_k", 50);
  add("sample_both", sample, {"index"}).set("top_k", 50).set("top_p", 0.9);
  add("sample_logprob", sample).set("top_k", 50);
  for (const int k : {2, 8, 50, 500, 2048})
    add(fmt::format("top_{}", k), Op::builtin("top_k")).set("k", k);
  add("route", Op::builtin("route")).set("k", 8);
  add("route_groups", Op::builtin("route"), {"bias"})
      .set("k", 8)
      .set("scoring", "sigmoid")
      .set("groups", 8)
      .set("top_groups", 4);
  for (const int group : {0, 32, 128}) {
    const auto add_grouped = [&](const std::string& op, const std::vector<std::string>& operands) {
      add(fmt::format("{}_{}", op, group), Op::builtin(op), operands).set("group", group);
    };
    add_grouped("quantize", {});
    add_grouped("dequantize", {});
    add_grouped("swiglu_quantize", {"up"});
    add_grouped("rms_norm_quantize", {"weight", "y", "scale"});
  }
  return all;
}

const CallPattern& pattern_named(const std::string& name) {
  static const Patterns kPatterns = make_patterns();
  const auto found = kPatterns.find(name);
  if (found == kPatterns.end()) fail_input("there is no op {} among those to time", quote(name));
  return found->second;
}

struct TensorView {
  Dims shape;
  std::vector<int> axes;
  Dims input_strides = {};  // If they are not row-major.
  Dims shared_shape = {};   // Of the later inputs with a value for each element, if they broadcast.
  Dims output_strides = {};
};

TensorView view_of(const Case& calls, std::int64_t rows) {
  constexpr std::int64_t kGroups = 32;
  const std::int64_t width = calls.width;
  const std::int64_t inner = calls.inner > 0 ? calls.inner : rows;
  const std::int64_t outer = rows / inner;
  const std::int64_t images = rows / kGroups;
  const std::int64_t pieces = width / inner;
  const Dims side_by_side{width * inner, 1, inner};
  const std::map<std::string, TensorView> views{
      {"contiguous", {{rows, width}, {1}}},
      // `inner` is how far apart the rows of the inputs start.
      {"padded", {{rows, width}, {1}, {inner, 1}}},
      // It is how far apart their columns lie.
      {"stepped", {{rows, width}, {1}, {width * inner, inner}}},
      // It is how many rows lie side by side, in all operands, or only in the inputs or the
      // outputs. 0 means all.
      {"middle", {{outer, inner, width}, {2}, side_by_side, {}, side_by_side}},
      {"crossed", {{outer, inner, width}, {2}, side_by_side}},
      {"crossed_back", {{outer, inner, width}, {2}, {}, {}, side_by_side}},
      // It is the length of a sequence. The later inputs have a row for each sequence or position.
      {"positions", {{outer, inner, width}, {2}, {}, {1, inner, width}}},
      {"sequences", {{outer, inner, width}, {2}, {}, {outer, 1, width}}},
      // It is the number of heads, which share their angles.
      {"heads", {{outer, inner, width}, {2}, {}, {outer, 1, width / 2}}},
      // It is the number of channels in a group, with channels first or last.
      {"groups", {{images, kGroups, inner, pieces}, {2, 3}, {}, {1, kGroups, inner, 1}}},
      {"groups_last", {{images, pieces, kGroups, inner}, {1, 3}, {}, {1, 1, kGroups, inner}}},
      // It is the number of pixels in an image, and a row is one channel of the whole batch.
      {"batch", {{pieces, rows, inner}, {0, 2}, {}, {1, rows, 1}}}};
  const auto found = views.find(calls.view);
  if (found == views.end()) fail_input("there is no view {}", quote(calls.view));
  return found->second;
}

}  // namespace

const Op& op_of(const Case& calls) { return pattern_named(calls.op).call.op(); }

Problem problem_of(const Case& calls, std::int64_t rows) {
  const TensorView view = view_of(calls, rows);
  CallPattern pattern = pattern_named(calls.op);
  pattern.dtype = calls.dtype;
  if (view.axes.size() > 1) pattern.call.along_axes(view.axes);
  Call call = pattern.at(view.shape);
  const OpDefinition& op = call.op().definition();
  bool is_later = false;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    std::optional<Tensor> tensor = CallAccess::tensor(call, i);
    if (!tensor || op.operand(i).extent != Extent::element) continue;
    const bool is_input = i < op.inputs.size();
    tensor->strides = is_input ? view.input_strides : view.output_strides;
    if (std::exchange(is_later, true) && is_input && !view.shared_shape.empty())
      tensor->shape = view.shared_shape;
    call.bind(op.operand(i).name, *tensor);
  }
  return check_shapes(call);
}

}  // namespace rowjit::costs
