#include "lower/stages.hpp"

#include <algorithm>
#include <utility>

#include "lower/chunk_work.hpp"

namespace rowjit {

Stages::Stages(Draft& draft) : draft_(draft), phases_(draft.module.phases) {
  for (std::size_t phase = 0; phase < phases_.size(); ++phase) {
    if (phases_[phase].reduces()) end_ = phase + 1;
  }
  if (end_ == phases_.size() && ends_with_merge(draft)) --end_;
  if (!has_many_phases(phases_)) end_ = 0;
  if (end_ > 0) draft.module.arguments.push_back({Argument::Source::stage, 0, "int stage"});
}

void Stages::add_launches(std::size_t phase) {
  const int threads = merge_threads(draft_);
  Launch pass = draft_.launch_of_tiles("_partial");
  Launch merge{
      .suffix = "_merge",
      .threads = threads,
      .shared_bytes = threads / kWarpLanes * std::ranges::max(draft_.module.partial_bytes)};
  pass.stage = merge.stage = static_cast<int>(phase) + 1;
  const Size blocks = draft_.row_tiles() * draft_.chunks();
  if (std::exchange(has_functions_, true)) {
    pass.body.clear();
    pass.blocks = blocks.id();
    merge.blocks = draft_.rows().id();
    draft_.module.launches.insert(draft_.module.launches.end(), {pass, merge});
    return;
  }
  add_launch(draft_, std::move(pass), blocks, passes());
  merge.body = {merge_schedule(threads)};
  add_launch(draft_, std::move(merge), draft_.rows(), merges());
}

TileWork Stages::passes() const {
  const std::string block = "(stage % 2 == 1 ? block_index() : block_index_backward())";
  TileWork work{draft_.tile(chunk_of(draft_, block), "a chunk")};
  for (std::size_t phase = 0; phase < end_; ++phase) {
    if (!phases_[phase].reduces()) {
      work.phases += recall_phase(draft_, phase, true);
      continue;
    }
    work.phases += draft_.reduce_within(Draft::Within::warp, phase);
    // Later stages too need what comes before each thread within the chunk.
    const bool is_scan = phases_[phase].is_scan;
    if (is_scan) work.phases += draft_.exchange(phase, false);
    work.phases.emplace_back(BeginStage{static_cast<int>(phase) + 1});
    if (!is_scan) work.phases += draft_.exchange(phase, false);
    work.phases +=
        {Partials{Partials::Action::leave_chunk, phase}, EndStage{},
         Partials{is_scan ? Partials::Action::recall : Partials::Action::replace, phase}};
  }
  return work;
}

TileWork Stages::merges() const {
  // Nothing else that a merge does can depend on an earlier phase.
  const bool has_rates = std::ranges::any_of(phases_, [](const Phase& phase) {
    return std::ranges::any_of(phase.rescaled,
                               [](const RescaledSum& sum) { return sum.rate.has_value(); });
  });
  TileWork work{tile_of_merge(draft_, "block_index()")};
  for (std::size_t phase = 0; phase < end_; ++phase) {
    if (phases_[phase].reduces()) {
      work.phases += {BeginStage{static_cast<int>(phase) + 1}, exchange_of_merge(phase)};
      work.phases += merge_phase(phase);
      work.phases.emplace_back(EndStage{});
    }
    if (has_rates) work.phases += recall_phase(draft_, phase, false);
  }
  return work;
}

}  // namespace rowjit
