#include "lower/chunk_work.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lower/names.hpp"
#include "lower/picks.hpp"

namespace rowjit {

int merge_threads(const Draft& draft) {
  constexpr int kMany = 256;
  return draft.bucket.last_width / draft.schedule.columns_per_block() <= kMany ? kWarpLanes : kMany;
}

bool ends_with_merge(const Draft& draft) {
  const std::vector<Phase>& phases = draft.module.phases;
  return !phases.empty() && phases.back().reduces() &&
         std::ranges::all_of(draft.program.outputs,
                             [](const Output& output) { return output.extent == Extent::row; });
}

Body recall_phase(const Draft& draft, std::size_t phase, bool has_elements) {
  if (draft.module.phases[phase].reductions.empty()) return {recall_from_pick_space(draft, phase)};
  const bool is_scan = draft.module.phases[phase].is_scan;
  Body body = is_scan && has_elements ? draft.reduce_on_chip(phase) : Body{};
  if (!is_scan || has_elements) body.emplace_back(Partials{Partials::Action::recall, phase});
  return body;
}

Body recall_phases(const Draft& draft, std::size_t count, bool has_elements) {
  Body body;
  for (std::size_t phase = 0; phase < count; ++phase)
    body += recall_phase(draft, phase, has_elements);
  return body;
}

std::string chunk_of(const Draft& draft, std::string_view block) {
  if (draft.schedule.across_rows) return draft.tile_of_columns(block, "chunks");
  return draft.schedule.rows_per_block > 1
             ? fmt::format("tile_of_chunks<Schedule>(rows, width, {})", block)
             : fmt::format("tile_of_chunk<Schedule>(width, {})", block);
}

TileWork pass_over_chunk(const Draft& draft, std::size_t phase, const std::string& tile,
                         bool is_last_use) {
  TileWork work{draft.tile(is_last_use ? "for_last_use(" + tile + ")" : tile, "a chunk")};
  work.phases = recall_phases(draft, phase, true);
  work.writes_outputs = phase == draft.module.phases.size();
  if (work.writes_outputs || !draft.module.phases[phase].reduces()) return work;
  work.phases += draft.reduce_within(Draft::Within::warp, phase);
  work.phases += draft.exchange(phase, false);
  work.phases.emplace_back(Partials{Partials::Action::leave_chunk, phase});
  return work;
}

TemplateCall merge_schedule(int threads) {
  return {fmt::format("using Merge = MergeSchedule<{}>;", threads)};
}

TemplateCall exchange_of_merge(std::size_t phase) {
  return {fmt::format("auto& exchange = shared_memory<BlockExchange<Merge, {}>>();",
                      partial_type(phase))};
}

PlaceTile tile_of_merge(const Draft& draft, std::string_view row) {
  return draft.tile(fmt::format("tile_of_merge<Merge>(width, {})", row),
                    "a row, without its elements");
}

Body merge_phase(std::size_t phase) {
  return {Partials{Partials::Action::merge_chunks, phase},
          Exchange{phase, "exchange", "the warps of the block"},
          Partials{Partials::Action::leave_total, phase}};
}

TileWork merge_of_row(const Draft& draft, std::size_t phase, int threads, std::string_view row,
                      Body& opening) {
  opening += {merge_schedule(threads), exchange_of_merge(phase)};
  TileWork work{tile_of_merge(draft, row)};
  work.phases = recall_phases(draft, phase, false);
  work.phases += merge_phase(phase);
  work.writes_outputs = phase + 1 == draft.module.phases.size() && ends_with_merge(draft);
  return work;
}

std::string block_of_pass(std::size_t phase) {
  return phase % 2 == 0 ? "block_index()" : "block_index_backward()";
}

void add_launch(Draft& draft, Launch launch, const Size& blocks, TileWork work) {
  launch.blocks = blocks.id();
  launch.body.emplace_back(kCountChunks);
  work.before_loads = draft.start();
  launch.body += draft.work_on(std::move(work));
  draft.module.launches.push_back(std::move(launch));
}

}  // namespace rowjit
