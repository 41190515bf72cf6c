#include "lower/lower.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lower/rest.hpp"
#include "lower/row_sums.hpp"
#include "schedule/column_groups.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

void add_arguments_of_program(Draft& draft) {
  using enum Argument::Source;
  std::vector<Argument>& arguments = draft.module.arguments;
  for (std::size_t i = 0; i < draft.program.operand_count(); ++i) arguments.push_back({operand, i});
  for (std::size_t i = 0; i < draft.program.params.size(); ++i) {
    const bool is_f32 =
        draft.program.params[i].type == Type::real && draft.signature.compute == DType::f32;
    arguments.push_back({is_f32 ? param_as_f32 : param, i});
  }
  for (std::size_t i = 0; i < draft.program.inputs.size(); ++i) {
    if (draft.program.is_table(i)) arguments.push_back({table, i, fmt::format("Table table{}", i)});
  }
  arguments.push_back({size, draft.rows().id(), "i64 rows"});
  arguments.push_back({size, draft.width().id(), "i64 width"});
  if (draft.schedule.across_rows) arguments.push_back({size, draft.run_of_rows().id(), "i64 run"});
}

void add_templates_of_program(Draft& draft) {
  std::set<std::string_view, std::greater<>> names;
  for (const Node& node : draft.program.nodes) names.insert(facts_of(node.kind).own_template);
  names.erase("");
  if (draft.program.has_tables) names.insert("tables");
  if (draft.program.has_picks) names.insert("picks");
  if (draft.program.has_groups()) names.insert("column_groups");
  for (const std::string_view name : names) draft.add_template(name);
}

// How many columns every block of a row holds, at every width of the bucket.
int sure_length(const Program& program, const Bucket& bucket, const Schedule& schedule) {
  if (!schedule.holds_whole_rows()) return 0;
  const std::int64_t narrowest = round_up<std::int64_t>(
      bucket.first_width, schedule.access == Access::direct ? schedule.pack : 1);
  // In a cluster, the last block gives up what the others' shares were rounded up by.
  const std::int64_t blocks = schedule.cluster_blocks;
  return static_cast<int>(std::max<std::int64_t>(
      narrowest / blocks - (blocks - 1) * share_multiple(program, schedule), 0));
}

// What searches, scatters and scans from the end hold of each element, beside the values that are
// kept.
int stored_bytes(const Signature& signature, const Module& module) {
  const Program& program = *signature.program;
  const bool is_stream = module.schedule.strategy == Strategy::stream;
  std::size_t bytes = 0;
  for (NodeId id = 0; id < program.size(); ++id) {
    const Node& node = program[id];
    if (node.runs_backward()) bytes += size_of(signature.compute);
    if (node.kind == Kind::scatter) bytes += value_bytes(signature, id);
    for (const NodeId operand : node.operands()) {
      if (node.is_search() && !is_stream && comes_in_order(program, operand))
        bytes += value_bytes(signature, operand);
    }
  }
  std::size_t searched = 0;  // One value at a time.
  for (const Phase& phase : module.phases) {
    if (phase.method == Phase::Method::top_k || (is_stream && phase.searches()))
      searched = std::max(searched, value_bytes(signature, values_read_by(program, phase).front()));
  }
  return static_cast<int>(bytes + searched);
}

// What a thread holds of the inputs and the results that have a value for each group.
int group_bytes(const Signature& signature, const Schedule& schedule) {
  const Program& program = *signature.program;
  int bytes = 0;
  for (NodeId id = 0; program.has_groups() && id < program.size(); ++id) {
    const Node& node = program[id];
    if (node.group == 0 || !(node.reduces_groups() || node.kind == Kind::input)) continue;
    bytes += static_cast<int>(value_bytes(signature, id)) * schedule.elements_per_thread() /
             run_in_group(node.group, schedule);
  }
  return bytes;
}

}  // namespace

Module lower(const Signature& signature, const Bucket& bucket, const Schedule& schedule) {
  Draft draft(signature, bucket, schedule);
  Module& module = draft.module;
  add_arguments_of_program(draft);
  switch (schedule.strategy) {
    case Strategy::split:
      lower_split(draft);
      break;
    case Strategy::relay:
      lower_relay(draft);
      break;
    case Strategy::chain:
      lower_chain(draft);
      break;
    case Strategy::stream:
      lower_stream(draft);
      break;
    case Strategy::flat:
      lower_flat(draft);
      break;
    case Strategy::warp:
    case Strategy::block:
    case Strategy::columns:
    case Strategy::cluster:
      lower_on_chip(draft);
  }
  add_templates_of_program(draft);
  if (draft.program.has_totals()) add_total_launches(draft);
  if (!draft.program.early_sums.empty()) add_early_launches(draft);
  add_rest_launch(draft);
  // Unless one block is said to be enough, ptxas spills f64 values to make room for more.
  for (Launch& launch : module.launches) {
    if (signature.compute == DType::f64) launch.resident_blocks = 1;
  }
  if (!bucket.is_dense) {
    module.arguments.push_back({Argument::Source::divisors, 0, "const RowDivisors divisors"});
    module.arguments.push_back(
        {Argument::Source::layout, 0,
         fmt::format("const __grid_constant__ Layout<{}> layout", module.views.size())});
  }
  module.sure_length = sure_length(draft.program, bucket, schedule);
  module.tile_sizes.insert(
      module.tile_sizes.end(),
      {{"kPack", schedule.pack}, {"kTrips", schedule.trips}, {"kSureLength", module.sure_length}});
  return std::move(module);
}

int estimate_registers(const Signature& signature, const Module& module) {
  const int real_bytes = static_cast<int>(size_of(signature.compute));
  int bytes = module.demands.kept_values * real_bytes;
  const Access access = module.schedule.access;
  if (module.is_direct) bytes = std::max(bytes, column_bytes(signature));
  if (access == Access::scalar) bytes = std::max(bytes, register_bytes(signature));
  for (std::size_t i = 0; i < signature.program->inputs.size(); ++i) {
    const View& view = module.views[i];
    if (view.extent == Extent::column && !view.is_read_at_use)
      bytes +=
          static_cast<int>(std::max<std::size_t>(size_of(view.dtype), module.is_direct ? 1 : 4));
  }
  bytes += stored_bytes(signature, module);
  return (bytes * module.schedule.elements_per_thread() +
          sum_bytes_of_thread(signature, module.schedule) +
          group_bytes(signature, module.schedule)) /
             4 +
         8 * real_bytes;
}

}  // namespace rowjit
