// The strategy chain: one scan, in one launch that reads each chunk once.
#include <fmt/core.h>

#include "lower/draft.hpp"
#include "lower/names.hpp"
#include "schedule/operands.hpp"

namespace rowjit {

void lower_chain(Draft& draft) {
  constexpr std::int64_t kLinkBytes = 16;
  const Program& program = draft.program;
  const int threads = draft.schedule.threads();
  draft.plan_phases(draft.scope_of_block(), Residence::in_chunks);
  draft.add_template("chain");
  const NodeId scan = draft.module.phases.front().reductions.front();
  const std::string_view type = cuda_type(program[scan].type);
  const std::string_view functor = facts_of(program[scan].kind).cuda;
  draft.add_shared(
      {fmt::format("ChainRoom<Schedule, {}>", type), "room",
       2 * value_bytes(draft.signature, scan) * (threads / kWarpLanes) + sizeof(std::uint64_t)});

  const Size chunks = draft.chunks();
  const Size links = (draft.rows() * (chunks + chunks / threads) + 1).named("links");
  draft.add_workspace("ChainSpace", {"links", (links * kLinkBytes).id(), {links.id()}});

  Launch reset = draft.launch_of_tiles("_reset");
  reset.blocks = links.divided_up(threads).id();
  reset.body = draft.wait();
  reset.body.emplace_back(TemplateCall{"links.reset<Schedule>();", "mark every total as missing"});

  Launch launch = draft.launch_of_tiles("");
  launch.blocks = (draft.rows() * chunks).id();
  launch.body += draft.start();
  launch.body.emplace_back(
      TemplateCall{fmt::format("const Chain<Schedule, {}, {}> chain(links, "
                               "chunks_per_row<Schedule>(width), shared.room);",
                               functor, type),
                   "draw a ticket, which names a chunk"});
  TileWork work{.tile = draft.tile("tile_of_chunk<Schedule>(width, chain.block())", "a chunk"),
                .phases = draft.reduce_within(Draft::Within::warp, 0),
                .writes_outputs = true};
  work.phases += draft.exchange(0, false);
  work.phases +=
      {TemplateCall{fmt::format("{0} = {1}::combine(chain.before({2}), {0});",
                                before_name(program, scan), functor, result_name(program, scan)),
                    "publish the chunk's total, and wait for those before it"}};
  launch.body += draft.work_on(std::move(work));
  draft.module.launches = {std::move(reset), std::move(launch)};
}

}  // namespace rowjit
