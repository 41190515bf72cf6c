// Turns what was typed into calls, shapes and targets.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "choose/planning.hpp"
#include "cli/commands.hpp"
#include "ops/symbolic.hpp"
#include "rowjit/engine.hpp"

namespace rowjit::cli {

// The NAME=VALUE arguments of an option, none of whose names may repeat.
std::vector<std::pair<std::string, std::string>> parse_pairs(std::string_view option,
                                                             const std::vector<std::string>& texts);

// The op with its axes and settings, and nothing bound.
Call make_call(const CallOptions& options);

// The same with --shape, --dtype, --with and --layout.
CallPattern make_pattern(const CallOptions& options);

// Only --with.
void add_operands(const CallOptions& options, CallPattern& pattern);

// --arch or --target, else the GPU present, else sm_90.
NamedTarget choose_target(const TargetOptions& options);

EngineOptions engine_options(const KernelOptions& options);
Planning make_planning(const KernelOptions& kernels, const TargetOptions& target);

// Fails if the text does not reach stdout.
void print_result(std::string_view text);

}  // namespace rowjit::cli
