#include "cli/arguments.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "config/target_json.hpp"
#include "ops/definition.hpp"
#include "ops/symbolic.hpp"
#include "ops/table.hpp"
#include "runtime/device.hpp"
#include "runtime/settings.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
namespace {

std::optional<Scalar> parse_scalar(const std::string& text) {
  const std::string word = lower_case(trim(text));
  if (word == "true") return 1.0;
  if (word == "false") return 0.0;
  if (const auto integer = parse_number<std::int64_t>(word)) return *integer;
  if (const auto large = parse_number<std::uint64_t>(word)) return *large;
  return parse_number<double>(word);
}

// A comma makes a list, so "1," is the list of one axis.
void set_axes(Call& call, std::string_view text) {
  if (const std::optional<int> axis = parse_number<int>(text)) {
    call.along(*axis);
    return;
  }
  const auto refuse = [&] {
    fail_input("--axis {} is not a whole number, or a list of them such as 0,2,3", quote(text));
  };
  if (text.find(',') == std::string_view::npos) refuse();
  std::vector<int> axes;
  for (const std::string_view part :
       split(text.substr(0, text.size() - text.ends_with(',')), ',')) {
    const std::optional<int> axis = parse_number<int>(trim(part));
    if (!axis) refuse();
    axes.push_back(*axis);
  }
  call.along_axes(axes);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> parse_pairs(
    std::string_view option, const std::vector<std::string>& texts) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& text : texts) {
    const std::size_t sign = text.find('=');
    if (sign == std::string::npos || sign == 0 || sign + 1 == text.size()) {
      fail_input("{} {} must have the form NAME=VALUE", option, quote(text));
    }
    const std::string name = text.substr(0, sign);
    if (std::ranges::any_of(pairs, [&](const auto& pair) { return pair.first == name; })) {
      fail_input("{} gives {} twice", option, quote(name));
    }
    pairs.emplace_back(name, text.substr(sign + 1));
  }
  return pairs;
}

Call make_call(const CallOptions& options) {
  Call call(options.backward ? op_named(options.op).backward() : op_named(options.op));
  if (options.axis) set_axes(call, *options.axis);
  for (const auto& [name, text] : parse_pairs("--set", options.settings)) {
    const std::optional<Scalar> number = parse_scalar(text);
    number ? call.set(name, *number) : call.set(name, trim(text));
  }
  return call;
}

void add_operands(const CallOptions& options, CallPattern& pattern) {
  const OpDefinition& op = pattern.call.op().definition();
  for (const std::string& operand : options.operands) {
    const std::size_t sign = operand.find('=');
    pattern.operands.push_back(op.operand(op.operand_index(operand.substr(0, sign))).name);
    if (sign != std::string::npos)
      pattern.dtypes[pattern.operands.back()] = parse_dtype(operand.substr(sign + 1));
  }
}

CallPattern make_pattern(const CallOptions& options) {
  CallPattern pattern{make_call(options)};
  pattern.dtype =
      options.dtype ? parse_dtype(*options.dtype) : usual_dtype(pattern.call.op().definition());
  const bool needs_shape = pattern.call.op().definition().shape_rule != ShapeRule::range;
  if (options.shape.has_value() != needs_shape) {
    if (needs_shape) fail_input("give the inputs' shape, such as --shape 4096,50257");
    fail_input("{} takes its shape from its settings; leave out --shape", pattern.call.op().name());
  }
  if (options.shape) pattern.shape = parse_shape(*options.shape);
  if (options.layout) pattern.layout = parse_layout_class(*options.layout);
  add_operands(options, pattern);
  return pattern;
}

NamedTarget choose_target(const TargetOptions& options) {
  if (options.arch && options.file) fail_input("give --arch or --target, not both");
  if (options.arch) return {target_named(*options.arch)};
  if (options.file) return read_target(*options.file);
  return default_target();
}

// A command has nothing else to do while it waits for a compile.
EngineOptions engine_options(const KernelOptions& options) {
  EngineOptions engine{.builtin_tuning = !options.no_builtin_tuning,
                       .batch_invariant = options.batch_invariant,
                       .dependent_launch = !options.no_dependent_launch};
  if (!options.tuning.empty()) engine.tuning.emplace(options.tuning.begin(), options.tuning.end());
  const std::string jit = read_environment().jit;
  if (!jit.empty() && parse_jit("ROWJIT_JIT", jit) == Jit::background) engine.jit = Jit::on;
  return engine;
}

Planning make_planning(const KernelOptions& kernels, const TargetOptions& target) {
  return EngineSettings(engine_options(kernels)).planning_for(choose_target(target), log_warning);
}

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_environment("cannot write to stdout: {}", std::generic_category().message(errno));
  }
}

}  // namespace rowjit::cli
