// The strategies split and relay. Blocks take chunks of a row, and their results meet in a
// workspace. A split makes a launch of each stage, and a relay runs them all in one.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "lower/chunk_work.hpp"
#include "lower/group_passes.hpp"
#include "lower/names.hpp"
#include "lower/picks.hpp"
#include "lower/row_sums.hpp"
#include "lower/stages.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

// How much of the L2 cache a relay reads between a row's first pass and its last. An H100 keeps
// that much, but not twice as much.
constexpr std::int64_t kRelayPercentOfCache = 16;

// Each row has a slot for each chunk, and one for its totals.
void add_slots(Draft& draft) {
  draft.plan_phases(draft.scope_of_block(), Residence::in_chunks);
  draft.add_template("split");
  const std::vector<std::size_t>& bytes = draft.module.partial_bytes;
  const auto slot_bytes = static_cast<std::int64_t>(std::reduce(bytes.begin(), bytes.end()));
  draft.module.has_slots = true;
  draft.module.counts.push_back(draft.rows().id());
  draft.add_workspace("Slot*",
                      {"workspace", (draft.rows() * (draft.chunks() + 1) * slot_bytes).id()});
}

// One block goes through all the chunks of its row, for each byte.
void add_search_launch(Draft& draft, std::size_t phase) {
  using enum Search::Action;
  Launch launch = draft.launch_of_tiles(fmt::format("_search{}", phase + 1));
  launch.blocks = draft.rows().id();
  TileWork work = pass_over_chunk(draft, phase, chunk_of(draft, "block_index() * chunks + chunk"));
  work.phases += {draft.prepare_search(phase), Search{count, phase}};
  Body& body = launch.body;
  body.emplace_back(kCountChunks);
  body += draft.start();
  body += {Search{begin, phase}, Search{each_byte, phase},
           Begin{"for (u32 chunk = 0; chunk < chunks; ++chunk)", "for each chunk of the row"}};
  body += draft.work_on(std::move(work));
  body +=
      {TemplateCall{"sync_block();  // The next chunk uses the same shared memory."}, End{}, End{},
       TemplateCall{"const auto tile = tile_of_chunk<Schedule>(width, block_index() * chunks);"},
       Partials{Partials::Action::leave_total, phase}};
  draft.module.launches.push_back(std::move(launch));
}

void add_hold_launch(Draft& draft, std::size_t phase) {
  TileWork work = pass_over_chunk(draft, phase, chunk_of(draft, block_of_pass(phase)));
  work.phases += {recall_from_pick_space(draft, phase),
                  Pass{{{Term::Use::hold, draft.module.phases[phase].subject}}}};
  add_launch(draft, draft.launch_of_tiles(fmt::format("_hold{}", phase + 1)),
             draft.row_tiles() * draft.chunks(), std::move(work));
}

// A slot for each pack of a row, and one more wherever a group ends within a pack.
void add_group_space(Draft& draft, const std::vector<NodeId>& nodes) {
  constexpr std::int64_t kSlotBytes = 8;
  int smallest = kLargestGroup;
  for (const NodeId id : nodes) smallest = std::min(smallest, draft.program[id].group);
  const Size pitch =
      (draft.width() / draft.schedule.pack + draft.width() / smallest + 1).named("group_pitch");
  draft.add_workspace("GroupSpace", {"group_space",
                                     (draft.rows() * pitch * (kSlotBytes * std::ssize(nodes))).id(),
                                     {pitch.id()}});
}

// For the reductions over groups that go through the workspace, and are first possible after so
// many phases: a launch that leaves their parts, and one that merges those.
void add_group_launches(Draft& draft, std::size_t phase) {
  constexpr int kThreads = 256;
  constexpr int kPartsPerLane = 4;
  const std::vector<NodeId> nodes = groups_in_workspace(draft.program, draft.schedule);
  for (std::size_t area = 0; area < nodes.size(); ++area) {
    const NodeId id = nodes[area];
    if (phases_before(draft.program, draft.module.phases, id) != phase) continue;
    TileWork work{.tile = draft.tile(chunk_of(draft, "block_index()"), "a chunk"),
                  .phases = recall_phases(draft, phase, true)};
    work.phases.emplace_back(Pass{{{Term::Use::leave_runs, id, area}}});
    add_launch(draft, draft.launch_of_tiles(fmt::format("_runs{}", area + 1)),
               draft.row_tiles() * draft.chunks(), std::move(work));

    const int group = draft.program[id].group;
    const auto wanted = static_cast<unsigned>(group / draft.schedule.pack / kPartsPerLane);
    const int lanes = std::clamp(static_cast<int>(std::bit_floor(wanted)), 1, kWarpLanes);
    const Size groups = draft.rows() * draft.width().divided_up(group);
    Launch merge{fmt::format("_groups{}", area + 1), groups.divided_up(kThreads / lanes).id(),
                 kThreads};
    merge.body = draft.wait();
    merge.body.emplace_back(GroupTotals{GroupTotals::Action::merge, id, area, lanes});
    draft.module.launches.push_back(std::move(merge));
  }
}

// Returns how many blocks the relay has. Each pass is `lag` rows behind the one before.
Size add_relay_space(Draft& draft, std::int64_t passes, std::int64_t merges) {
  const Size rows = draft.rows();
  const Size chunks = draft.chunks();
  const std::int64_t chunk_bytes =
      std::int64_t{draft.schedule.columns_per_block()} * column_bytes(draft.signature);
  const Size window = draft.size(SizeRule::Op::l2_bytes) * kRelayPercentOfCache / 100;
  const Size rows_in_cache = window / (chunks * (chunk_bytes * (passes - 1)));
  const Size lag = rows_in_cache.at_least(1).at_most(rows / 2).named("lag");
  // 32 bits for the tickets, and for each row.
  const Size counter_bytes = (rows / 2 + 1) * 8;
  draft.add_workspace("RelaySpace", {"relay", counter_bytes.id(), {lag.id()}});
  return (rows + lag * (passes - 1)) * (chunks * passes + merges);
}

}  // namespace

void lower_split(Draft& draft) {
  add_slots(draft);
  add_pick_space(draft);
  const std::size_t phases = draft.module.phases.size();
  if (const auto nodes = groups_in_workspace(draft.program, draft.schedule); !nodes.empty())
    add_group_space(draft, nodes);
  Stages stages(draft);
  for (std::size_t phase = 0; phase < phases; ++phase) {
    add_group_launches(draft, phase);
    const Phase::Method method = draft.module.phases[phase].method;
    if (method == Phase::Method::cutoff) add_search_launch(draft, phase);
    if (method == Phase::Method::hold) add_hold_launch(draft, phase);
    if (method == Phase::Method::top_k) add_top_k_launch(draft, phase);
    if (method != Phase::Method::reduce) continue;
    if (stages.take(phase)) {
      stages.add_launches(phase);
      continue;
    }
    add_launch(draft, draft.launch_of_tiles(fmt::format("_partial{}", phase + 1)),
               draft.row_tiles() * draft.chunks(),
               pass_over_chunk(draft, phase, chunk_of(draft, block_of_pass(phase))));
    const int threads = merge_threads(draft);
    Launch merge{.suffix = fmt::format("_merge{}", phase + 1),
                 .threads = threads,
                 .shared_bytes = threads / kWarpLanes * draft.module.partial_bytes[phase]};
    TileWork work = merge_of_row(draft, phase, threads, "block_index()", merge.body);
    add_launch(draft, std::move(merge), draft.rows(), std::move(work));
  }
  if (ends_with_merge(draft)) return;
  add_group_launches(draft, phases);

  const OutputLaunch output{draft.chunks(), "chunks"};
  const bool in_rounds = takes_rounds(draft, output);
  TileWork work = pass_over_chunk(
      draft, phases,
      in_rounds ? tile_in_rounds(draft, chunk_of(draft, block_in_rounds(draft.schedule)))
                : chunk_of(draft, block_of_pass(phases)));
  work.may_branch = !in_rounds;  // The schedule's choice is for the launches before this one.
  Launch launch = draft.launch_of_tiles("_finish");
  launch.body.emplace_back(kCountChunks);
  add_output_work(draft, output, std::move(work), launch);
  draft.module.launches.push_back(std::move(launch));
}

void lower_relay(Draft& draft) {
  Module& module = draft.module;
  add_slots(draft);
  draft.add_template("relay");
  draft.add_shared({"u32", "ticket", sizeof(std::uint64_t)});
  const std::size_t merges = module.phases.size();
  const std::size_t passes = merges + (ends_with_merge(draft) ? 0 : 1);
  const std::size_t legs = passes + merges;

  Launch reset = draft.launch_of_tiles("_reset");
  reset.blocks = draft.rows().at_most(1).id();
  reset.body = draft.wait();
  reset.body.emplace_back(TemplateCall{"relay.reset<Schedule>(rows);", "set the counters to 0"});

  Launch relay = draft.launch_of_tiles("");
  relay.blocks = add_relay_space(draft, std::int64_t(passes), std::int64_t(merges)).id();
  Body& body = relay.body;
  body.emplace_back(kCountChunks);
  body += draft.wait();
  body.emplace_back(
      TemplateCall{fmt::format("const Leg<{}> leg(relay, rows, chunks, &shared.ticket);", legs),
                   "draw a ticket, which names a leg and a row"});
  for (std::size_t leg = 0; leg < legs; ++leg) {
    body += {Heading{}, Begin{fmt::format("if (leg.number == {})", leg),
                              fmt::format("if the ticket is for leg {}, a {}", leg,
                                          leg % 2 == 0 ? "pass" : "merge")}};
    TileWork work = leg % 2 == 0 ? pass_over_chunk(draft, leg / 2, chunk_of(draft, "leg.block"),
                                                   leg / 2 + 1 == passes)
                                 : merge_of_row(draft, leg / 2, relay.threads, "leg.block", body);
    work.before_loads = draft.recall_early_sums();
    if (leg > 0)
      work.after_loads = {
          TemplateCall{"leg.wait_for_earlier_legs();", "wait for the row's earlier legs"}};
    body += draft.work_on(std::move(work));
    if (leg + 1 < legs)
      body.emplace_back(TemplateCall{"leg.hand_over();", "count this block as done"});
    body.emplace_back(End{});
  }
  module.launches = {std::move(reset), std::move(relay)};
}

}  // namespace rowjit
