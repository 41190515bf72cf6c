// The strategy stream. A block, or the blocks of a cluster, loop along a row once for each phase,
// and once more if there are elements to write. Nothing but the results stays on chip.
#include <fmt/core.h>

#include "lower/cluster.hpp"
#include "lower/row_sums.hpp"

namespace rowjit {
namespace {

Body recall_before(std::size_t end) {
  Body body;
  for (std::size_t phase = 0; phase < end; ++phase)
    body.emplace_back(Running{Running::Action::recall, phase});
  return body;
}

Body loop_along_row(Draft& draft, TileWork work) {
  Body body{Heading{}, TemplateCall{"#pragma unroll 1"},
            Begin{"for (i64 at = stream.first(); at < width; at += stream.kStep)",
                  "for each of the block's chunks of the row"}};
  body += draft.work_on(std::move(work));
  if (draft.schedule.access == Access::staged)
    body.emplace_back(
        TemplateCall{"sync_block();  // The next chunk uses the same shared memory."});
  return body += {End{}};
}

Body run_phase(Draft& draft, std::size_t phase, bool writes_outputs) {
  using enum Running::Action;
  TileWork chunk{.tile = draft.tile("stream.chunk(at)", "a chunk"), .phases = recall_before(phase)};
  chunk.phases += draft.reduce_within(Draft::Within::thread, phase);
  chunk.phases.emplace_back(Running{merge_chunk, phase});

  TileWork row{.tile = draft.tile("stream.chunk(stream.first())", "the row, without its elements"),
               .phases = recall_before(phase),
               .writes_outputs = writes_outputs};
  row.phases.emplace_back(Running{merge_lanes, phase});
  row.phases += draft.exchange(phase);
  if (!writes_outputs) row.phases.emplace_back(Running{keep, phase});

  Body body{Heading{}, Running{begin, phase}};
  body += loop_along_row(draft, std::move(chunk));
  body.emplace_back(Begin{"", "after the last chunk"});
  body += draft.work_on(std::move(row));
  return body += {End{}};
}

}  // namespace

void lower_stream(Draft& draft) {
  const Schedule& schedule = draft.schedule;
  Body body;
  if (schedule.cluster_blocks > 1) {
    body = open_cluster(draft);
  } else {
    draft.plan_phases(draft.scope_of_block(), true);
  }
  draft.add_template("stream");
  draft.module.tile_sizes.emplace_back("kClusterBlocks", schedule.cluster_blocks);
  body.emplace_back(
      TemplateCall{fmt::format("const Stream stream({});", draft.tile_of_rows("block_index()"))});
  body += draft.start();

  const std::size_t phases = draft.module.phases.size();
  const bool writes_elements = draft.program.stores_along_rows();
  for (std::size_t phase = 0; phase < phases; ++phase)
    body += run_phase(draft, phase, phase + 1 == phases && !writes_elements);
  if (writes_elements) {
    // What is read for the last time should leave the cache before the rows that still wait there.
    body += loop_along_row(draft, {.tile = draft.tile("stream.chunk(at, Reuse::none)", "a chunk"),
                                   .phases = recall_before(phases),
                                   .writes_outputs = true});
  }
  Launch launch = draft.launch_of_tiles("");
  add_output_body(draft,
                  {draft.rows().constant(schedule.cluster_blocks),
                   std::to_string(schedule.cluster_blocks), false},
                  std::move(body), launch);
  draft.module.launches.push_back(std::move(launch));
}

}  // namespace rowjit
