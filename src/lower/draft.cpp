#include "lower/draft.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ir/philox.hpp"
#include "lower/group_passes.hpp"
#include "lower/names.hpp"
#include "lower/read_limits.hpp"
#include "lower/trace.hpp"
#include "lower/views.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

// The sizes of shared memory follow the structs in templates/, and each kernel asserts that.
constexpr std::size_t kHistogramBytes = 10 * kKiB + 16;

std::size_t partial_bytes_of(const Signature& signature, const Phase& phase) {
  std::size_t bytes = 0;
  for (const NodeId id : phase.results()) {
    const std::size_t size = value_bytes(signature, id);
    bytes = round_up(bytes, size) + size;
  }
  return round_up(bytes, sizeof(std::uint64_t));
}

bool meets(const Phase& phase) { return phase.reduces() || phase.searches(); }

}  // namespace

Draft::Draft(const Signature& call, const Bucket& calls, const Schedule& chosen)
    : signature(call), program(*call.program), bucket(calls), schedule(chosen) {
  module.bucket = bucket;
  module.schedule = schedule;
  module.is_direct = schedule.moves_packs();
  module.lies_across_rows = schedule.across_rows;
  module.dependent_launch = schedule.dependent_launch;
  module.tile_sizes = {{"kThreadsPerRow", schedule.threads_per_row},
                       {"kRowsPerBlock", schedule.rows_per_block},
                       {"kRowTurns", schedule.row_turns}};

  module.views = plan_views(signature, bucket, schedule);
  if (schedule.across_rows) add_template("columns");
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    const View& view = module.views[i];
    for (const std::string& name : templates_of(view)) add_template(name);
    const auto is_staged_here = [&](const View& other) {
      return other.access == Access::staged && other.extent == Extent::element && other.stage == i;
    };
    if (std::ranges::none_of(module.views, is_staged_here)) continue;
    const std::size_t bytes = stage_bytes(view, schedule);
    add_shared({fmt::format("Stage<{}>", bytes), view_name(program, i), bytes});
  }
  if (!bucket.is_dense) add_template("strides");
  if (schedule.exchanges()) add_template("exchange");
  if (program.has_cutoff && schedule.strategy != Strategy::stream)
    add_shared({"Histogram", "histogram", kHistogramBytes, kPackBytes});
}

Size Draft::tiles_of(const Size& some_rows) {
  const std::int64_t held = std::int64_t{schedule.rows_per_block} * schedule.row_turns;
  if (!schedule.across_rows) return some_rows.divided_up(held);
  const Size run = run_of_rows();
  return some_rows.divided_up(run) * run.divided_up(held);
}

// How many rows the blocks go along before they take the next chunk of those.
Size Draft::run_of_rows() {
  // More would part the blocks that share a sector at the end of a chunk.
  constexpr std::int64_t kMostTilesInRun = 128;
  const Size side_by_side = size(SizeRule::Op::rows_side_by_side);
  if (!can_have_seams(program, bucket, schedule)) return side_by_side;
  const Size tiles = rows().divided_up(schedule.rows_per_block);
  const Size with_seams =
      tiles.divided_up(tiles.divided_up(kMostTilesInRun)) * schedule.rows_per_block;
  return (side_by_side + (with_seams - side_by_side) * size(SizeRule::Op::has_short_runs))
      .named("run");
}

Size Draft::chunks() {
  return width().at_least(1).divided_up(schedule.columns_per_block()).named("chunks");
}

Scope Draft::scope_of_block() const {
  if (schedule.across_rows)
    return {"the threads of each row", "ColumnExchange", std::size_t(schedule.threads())};
  return {"the warps of the block", "BlockExchange",
          std::size_t(schedule.threads_per_row / kWarpLanes)};
}

void Draft::plan_phases(const Scope& scope, Residence residence) {
  scope_ = scope;
  module.phases = find_phases(program, schedule.exchanges(), residence);
  module.is_compact = has_very_many_phases(module.phases);
  if (std::ranges::any_of(module.phases, [](const Phase& phase) { return !phase.places.empty(); }))
    add_template("first_place");
  for (std::size_t i = 0; schedule.exchanges() && i < module.phases.size(); ++i) {
    const std::size_t bytes =
        module.partial_bytes.emplace_back(partial_bytes_of(signature, module.phases[i]));
    const bool has_bins =
        module.phases[i].method == Phase::Method::cutoff && residence != Residence::streamed;
    if (!module.phases[i].reduces() && !has_bins) continue;
    SharedBuffer buffer{fmt::format("{}<Schedule, {}>", scope.exchange_type, partial_type(i)),
                        exchange_name(i), scope.slots * bytes + scope.extra_bytes};
    if (has_bins) {
      buffer.type = scope.bins_type;
      buffer.bytes = scope.bins_bytes.value_or(buffer.bytes);
    }
    add_shared(std::move(buffer));
  }
}

bool Draft::is_first_meeting(std::size_t phase) const {
  return std::ranges::none_of(std::span(module.phases).first(phase), meets);
}

bool Draft::is_last_meeting(std::size_t phase) const {
  return std::ranges::none_of(std::span(module.phases).subspan(phase + 1), meets);
}

void Draft::add_template(std::string_view name) {
  if (std::ranges::count(module.templates, name) == 0) module.templates.emplace_back(name);
}

void Draft::add_shared(SharedBuffer buffer) {
  module.shared.push_back(std::move(buffer));
  std::size_t bytes = 0;
  for (const SharedBuffer& each : module.shared)
    bytes = round_up(bytes, each.alignment) + each.bytes;
  module.shared_bytes = round_up(bytes, kLineBytes);
}

void Draft::add_workspace(std::string_view type, WorkspaceBuffer buffer) {
  module.arguments.push_back({Argument::Source::workspace, module.workspace.size(),
                              fmt::format("{} {}", type, buffer.name)});
  module.counts.insert(module.counts.end(), buffer.fields.begin(), buffer.fields.end());
  module.workspace.push_back(std::move(buffer));
}

Launch Draft::launch_of_tiles(std::string suffix) const {
  Launch launch{std::move(suffix), 0, schedule.threads(), schedule.cluster_blocks,
                module.shared_bytes};
  if (module.shared_bytes > 0)
    launch.body = {TemplateCall{"Shared& shared = shared_memory<Shared>();"}};
  return launch;
}

Body Draft::wait() const {
  return schedule.dependent_launch ? Body{WaitForPreviousKernel{}} : Body{};
}

Body Draft::recall_early_sums() const {
  return program.early_sums.empty() ? Body{} : Body{EarlySums{EarlySums::Action::recall}};
}

Body Draft::start() const {
  Body body = wait();
  return body += recall_early_sums();
}

Body Draft::reduce_within(Within within, std::size_t index) const {
  const Phase& phase = module.phases[index];
  Body body{Heading{fmt::format("Phase {}.", index + 1)}};
  const auto add = [&](Term::Use use, const std::vector<NodeId>& nodes,
                       std::optional<NodeId> column = {}) {
    if (nodes.empty()) return;
    Pass pass{{}, column};
    for (const NodeId id : nodes) pass.terms.push_back({use, id});
    body.emplace_back(std::move(pass));
    if (within == Within::warp) body.emplace_back(WarpExchange{nodes});
  };
  std::vector<NodeId> nodes = phase.reductions;
  std::erase_if(nodes, [&](NodeId id) { return picked_column(program.nodes, id).has_value(); });
  add(Term::Use::reduce, nodes);
  for (const NodeId id : phase.reductions) {
    if (const auto column = picked_column(program.nodes, id)) add(Term::Use::reduce, {id}, column);
  }
  nodes.clear();
  for (const RescaledSum& match : phase.rescaled) nodes.push_back(match.sum);
  add(Term::Use::sum_rescaled, nodes);
  add(Term::Use::find_place, phase.places);
  return body;
}

Body Draft::exchange(std::size_t phase, bool is_final) const {
  const std::string buffer = "shared." + exchange_name(phase);
  Body body;
  if (scope_.starts_in_block)
    body.emplace_back(Exchange{phase, buffer + ".block", scope_of_block().name, false});
  body.emplace_back(
      Exchange{.phase = phase,
               .buffer = buffer,
               .scope = scope_.name,
               .is_final = is_final,
               .awaiting = is_first_meeting(phase) ? scope_.awaiting : "",
               .ends_in_first = scope_.can_end_in_first && phase + 1 == module.phases.size() &&
                                std::ranges::none_of(program.outputs, has_columns, &Output::extent),
               .is_second = scope_.starts_in_block});
  return body;
}

Search Draft::prepare_search(std::size_t phase) const {
  const auto [value, weight, amount] = program[module.phases[phase].reductions.front()].slots;
  return {Search::Action::prepare, phase, schedule.keep || comes_in_order(program, value),
          comes_in_order(program, weight)};
}

Body Draft::reduce_on_chip(std::size_t phase) const {
  using enum Search::Action;
  Body body;
  if (module.phases[phase].reduces()) {
    body = reduce_within(Within::warp, phase);
    if (schedule.exchanges()) body += exchange(phase);
    return body;
  }
  if (phase == 0 && !scope_.awaiting.empty()) body.emplace_back(TemplateCall{scope_.awaiting});
  return body += {Search{begin, phase},
                  prepare_search(phase),
                  Search{each_byte, phase},
                  Search{count, phase},
                  End{},
                  Search{finish, phase}};
}

std::string Draft::tile_of_columns(std::string_view block, std::string_view chunks) const {
  return fmt::format("{}run, {}, {})",
                     can_have_seams(program, bucket, schedule)
                         ? "tile_with_seams<Schedule>(rows, width, layout.axes, "
                         : "tile_of_columns<Schedule>(width, ",
                     block, chunks);
}

std::string Draft::tile_of_rows(std::string_view block) const {
  const std::string owner =
      fmt::format("{}{}", block, schedule.cluster_blocks > 1 ? " / Schedule::kClusterBlocks" : "");
  return schedule.across_rows ? tile_of_columns(owner, "1")
                              : fmt::format("tile_of_whole_rows<Schedule>(rows, width, {})", owner);
}

PlaceTile Draft::tile(std::string_view expression, std::string_view meaning) const {
  return {fmt::format("{}auto tile = {};", schedule.row_turns == 1 ? "const " : "", expression),
          meaning};
}

Body Draft::load_row_inputs() const {
  Body body;
  for (const Node& node : program.nodes) {
    if (node.kind != Kind::input) continue;
    if (program.is_table(node.index())) body.emplace_back(ChooseEntry{node.index()});
    if (!varies_along_row(node.level)) body.emplace_back(Load{node.index()});
  }
  return body;
}

Body Draft::work_on(TileWork work) {
  Pass outputs = work.writes_outputs ? output_pass() : Pass{};
  const bool stores_early = store_in_first_pass(outputs, work.phases);
  if (!program.group_reductions.empty()) {
    GroupPasses groups(program, schedule, module.phases);
    work.phases = groups.added_to(work.phases);
    work.phases += groups.before(outputs);
  }
  Trace trace = trace_passes(program, module.phases, work.phases, outputs, schedule.keep);
  if (draws_within_blocks(program, bucket, schedule))
    trace.demands.instructions += trace.drawing * kWordsPerBlock / schedule.pack;
  module.demands = most_of(module.demands, trace.demands);
  std::set<std::size_t> open = trace.inputs;
  std::erase_if(open, [&](std::size_t input) {
    return !program.is_tiled(input) || module.views[input].is_read_at_use;
  });
  work.tile.kept = trace.kept;
  work.tile.demands = trace.demands;
  if (module.is_direct && !schedule.keep) {
    std::ranges::copy_if(open, std::back_inserter(work.tile.forgotten),
                         [&](std::size_t input) { return !module.views[input].place_in_pair; });
  }

  Body body{std::move(work.tile)};
  aim_loads(work.before_loads, trace.inputs);
  body += std::move(work.before_loads);
  body.emplace_back(Heading{});
  const bool takes_turns = schedule.row_turns > 1;
  if (!takes_turns) body += load_row_inputs();
  body += load_tile(trace.inputs, work.may_branch);
  body += std::move(work.after_loads);
  if (takes_turns) {
    body += open_outputs(open);
    body += {Heading{}, TemplateCall{"#pragma unroll"},
             Begin{"for (tile.turn = 0; tile.turn < Schedule::kRowTurns; ++tile.turn)",
                   "for each turn of rows"}};
    body += load_row_inputs();
  }
  if (stores_early) body += open_outputs(open);
  body += std::move(work.phases);
  if (!work.writes_outputs) return body;

  body.emplace_back(Heading{"The outputs."});
  if (!takes_turns && !stores_early) body += open_outputs(open);
  body.emplace_back(outputs);
  if (takes_turns) {
    for (const std::size_t operand : open)
      body.emplace_back(Transfer{Transfer::Action::next_turn, operand});
    body.emplace_back(End{});
  }
  return body += store_staged_outputs();
}

void Draft::aim_loads(Body& before_loads, const std::set<std::size_t>& inputs) const {
  for (Statement& statement : before_loads) {
    auto* const waiting = std::get_if<WaitForPreviousKernel>(&statement);
    if (waiting == nullptr) continue;
    std::ranges::copy_if(inputs, std::back_inserter(waiting->aimed_inputs), [&](std::size_t input) {
      const View& view = module.views[input];
      return (view.extent == Extent::element || view.extent == Extent::column) &&
             view.access == Access::direct && !view.is_read_at_use && !view.repeats &&
             !program.is_table(input);
    });
  }
}

Body Draft::load_tile(const std::set<std::size_t>& inputs, bool may_branch) const {
  const bool is_staged = schedule.access == Access::staged;
  // A tile whose rows are staged together is loaded whole.
  const bool can_stop_early = !is_staged || schedule.rows_per_block == 1 ||
                              module.views.front().staging == View::Staging::each_row;
  const std::vector<std::set<NodeId>> limits = read_limits(program);
  Body body;
  Body prefetches;
  int loads = 0;
  bool has_staged = false;
  for (const std::size_t input : inputs) {
    const bool is_tiled = program.is_tiled(input) && !module.views[input].is_read_at_use;
    const std::optional<int> place_in_pair = module.views[input].place_in_pair;
    Load load{.operand = input,
              .comes_with_previous = place_in_pair == 1 && inputs.contains(input - 1)};
    if (is_tiled && can_stop_early && !place_in_pair) load.limits = limits[input];
    if (!module.views[input].is_read_at_use && !load.comes_with_previous) loads += schedule.trips;
    body.emplace_back(std::move(load));
    has_staged = has_staged || (is_tiled && is_staged);
    if (is_tiled && schedule.prefetch)
      prefetches.emplace_back(Transfer{Transfer::Action::prefetch, input});
  }
  if (has_staged) body.emplace_back(TemplateCall{"finish_loads();", "wait for the loads"});
  if (schedule.branch_after_loads && may_branch && loads > 1)
    body.emplace_back(TemplateCall{"issue_loads(tile);", "branch, so that no load is put off"});
  return body += std::move(prefetches);
}

// Adds those that have a view of their own to `open`.
Body Draft::open_outputs(std::set<std::size_t>& open) const {
  Body body;
  for (std::size_t i = program.inputs.size(); i < program.operand_count(); ++i) {
    if (!program.is_tiled(i)) continue;
    const bool replaces = schedule.access == Access::staged && open.contains(module.views[i].stage);
    body.emplace_back(OpenOutput{i, replaces});
    if (!replaces) open.insert(i);
  }
  return body;
}

Pass Draft::output_pass() const {
  Pass pass;
  for (const NodeId id : program.row_sums) pass.terms.push_back({Term::Use::add_to_rows, id});
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    const std::size_t operand = program.inputs.size() + i;
    const NodeId value =
        before_cast_to(program.nodes, program.outputs[i].node, signature.dtypes[operand]);
    if (has_rows(program.extent(operand))) pass.terms.push_back({Term::Use::store, value, operand});
  }
  return pass;
}

// An output that needs no result of the row, such as a residual sum, is stored while the threads
// exchange theirs. It may be in place of an input, so all of those must be in registers.
bool Draft::store_in_first_pass(Pass& outputs, Body& phases) const {
  const auto first = std::ranges::find_if(phases, [](const Statement& statement) {
    return std::holds_alternative<Pass>(statement) && !std::get<Pass>(statement).only_column;
  });
  if (schedule.access != Access::direct || !schedule.holds_whole_rows() ||
      schedule.loads == Loads::late || first == phases.end())
    return false;
  std::vector<bool> needs_row(program.nodes.size());
  for (NodeId id = 0; id < program.size(); ++id) {
    needs_row[id] = program[id].mixes_columns() ||
                    std::ranges::any_of(program[id].operands(),
                                        [&](NodeId operand) { return needs_row[operand]; });
  }
  return std::erase_if(outputs.terms, [&](const Term& term) {
           if (term.use != Term::Use::store || !program.is_tiled(term.operand) ||
               needs_row[term.node] || program.is_paired(term.operand))
             return false;
           std::get<Pass>(*first).terms.push_back(term);
           return true;
         }) > 0;
}

Body Draft::store_staged_outputs() const {
  Body body;
  for (std::size_t i = program.inputs.size(); i < program.operand_count(); ++i) {
    if (schedule.access != Access::staged || !program.is_tiled(i)) continue;
    if (body.empty()) body.emplace_back(TemplateCall{"sync_block();"});
    body.emplace_back(Transfer{Transfer::Action::store, i});
  }
  return body;
}

}  // namespace rowjit
