// The strategy stream. A block, or the blocks of a cluster, loop along a row once for each phase,
// and once more if there are elements to write. Only what a search needs again stays on chip.
#include <fmt/core.h>

#include "lower/cluster.hpp"
#include "lower/long_searches.hpp"
#include "lower/names.hpp"
#include "lower/row_sums.hpp"

namespace rowjit {
namespace {

constexpr std::string_view kWholeRow = "the row, without its elements";

Body recall_before(Draft& draft, std::size_t end) {
  Body body;
  for (std::size_t phase = 0; phase < end; ++phase) {
    body += draft.module.phases[phase].reductions.empty()
                ? recall_in_stream(draft, phase)
                : Body{Running{Running::Action::recall, phase}};
  }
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

Body in_own_scope(Draft& draft, std::string meaning, TileWork work) {
  Body body{Begin{"", std::move(meaning)}};
  body += draft.work_on(std::move(work));
  return body += {End{}};
}

Body run_reductions(Draft& draft, std::size_t phase, bool writes_outputs) {
  using enum Running::Action;
  TileWork chunk{.tile = draft.tile("stream.chunk(at)", "a chunk"),
                 .phases = recall_before(draft, phase)};
  chunk.phases += draft.reduce_within(Draft::Within::thread, phase);
  chunk.phases.emplace_back(Running{merge_chunk, phase});

  TileWork row{.tile = draft.tile("stream.chunk(stream.first())", kWholeRow),
               .phases = recall_before(draft, phase),
               .writes_outputs = writes_outputs};
  row.phases.emplace_back(Running{merge_lanes, phase});
  row.phases += draft.exchange(phase);
  if (!writes_outputs) row.phases.emplace_back(Running{keep, phase});

  Body body{Heading{}, Running{begin, phase}};
  body += loop_along_row(draft, std::move(chunk));
  return body += in_own_scope(draft, "after the last chunk", std::move(row));
}

Body run_search(Draft& draft, std::size_t phase, bool ends_in_one) {
  Body body{Heading{fmt::format("Phase {}.", phase + 1)}};
  if (!draft.module.phases[phase].reductions.empty())
    body.emplace_back(TemplateCall{fmt::format("{} running{};", partial_type(phase), phase + 1)});
  TileWork row{.tile = draft.tile("stream.chunk(0)", kWholeRow),
               .phases = recall_before(draft, phase)};
  row.phases += search_long_row(draft, phase, ends_in_one);
  return body += in_own_scope(draft, fmt::format("phase {}", phase + 1), std::move(row));
}

Body open_stream(Draft& draft) {
  Body body;
  if (draft.schedule.cluster_blocks > 1) {
    body = open_cluster(draft, Residence::streamed);
  } else {
    draft.plan_phases(draft.scope_of_block(), Residence::streamed);
    body = open_searches(draft);
  }
  draft.add_template("stream");
  draft.module.tile_sizes.emplace_back("kClusterBlocks", draft.schedule.cluster_blocks);
  body.emplace_back(
      TemplateCall{fmt::format("const Stream stream({});", draft.tile_of_rows("block_index()"))});
  return body += draft.start();
}

}  // namespace

void lower_stream(Draft& draft) {
  Body body = open_stream(draft);
  const std::vector<Phase>& phases = draft.module.phases;
  const bool writes_elements = draft.program.stores_along_rows();
  bool ends_in_one = false;
  for (std::size_t phase = 0; phase < phases.size(); ++phase) {
    if (phases[phase].reduces())
      body += run_reductions(draft, phase, phase + 1 == phases.size() && !writes_elements);
    if (!phases[phase].searches()) continue;
    ends_in_one = draft.is_last_meeting(phase) && !writes_elements && !draft.program.has_totals();
    body += run_search(draft, phase, ends_in_one);
  }
  TileWork outputs{
      .tile = {}, .phases = recall_before(draft, phases.size()), .writes_outputs = true};
  if (writes_elements) {
    // What is read for the last time should leave the cache before the rows that still wait there.
    outputs.tile = draft.tile("stream.chunk(at, Reuse::none)", "a chunk");
    body += loop_along_row(draft, std::move(outputs));
  } else if (phases.empty() || !phases.back().reduces()) {
    outputs.tile =
        draft.tile(ends_in_one ? "stream.chunk(0)" : "stream.chunk(stream.first())", kWholeRow);
    body.emplace_back(Heading{});
    body += in_own_scope(draft, "at the end", std::move(outputs));
  }
  const int blocks = draft.schedule.cluster_blocks;
  Launch launch = draft.launch_of_tiles("");
  if (draft.program.searches_in_stream()) launch.resident_blocks = resident_searchers(draft);
  add_output_body(draft, {draft.rows().constant(blocks), std::to_string(blocks), false},
                  std::move(body), launch);
  draft.module.launches.push_back(std::move(launch));
}

}  // namespace rowjit
