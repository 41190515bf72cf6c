#include "lower/picks.hpp"

#include <fmt/core.h>

#include "lower/names.hpp"
#include "lower/search_space.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

using Method = Phase::Method;

Body hold_in_warp(Draft& draft, std::size_t phase) {
  const NodeId value = draft.module.phases[phase].subject;
  const std::string types = fmt::format("Schedule, {}", cuda_type(draft.program[value].type));
  const std::size_t own_bytes = round_up<std::size_t>(
      draft.schedule.elements_per_thread() * value_bytes(draft.signature, value), kPackBytes);
  draft.add_shared({fmt::format("HeldSpace<{}>", types), fmt::format("held{}", phase + 1),
                    own_bytes * draft.schedule.threads(), kPackBytes});
  return {TemplateCall{
              fmt::format("HeldRow<{}> {}(shared.held{});", types, row_name(value), phase + 1)},
          Pass{{{Term::Use::hold, value}}}, TemplateCall{row_name(value) + ".publish();"}};
}

Body top_k_in_warp(Draft& draft, std::size_t phase) {
  const Program& program = draft.program;
  const NodeId id = draft.module.phases[phase].subject;
  const NodeId value = program[id].slots[0];
  const int most = program.most_of(program[id].picks);
  const int room = std::max(kWarpLanes, 4 * most);
  const std::string types =
      fmt::format("Schedule, {}, {}, {}", cuda_type(program[value].type), most, room);
  const std::size_t entry = entry_bytes(value_bytes(draft.signature, value), sizeof(int));
  const std::size_t row_bytes = (room | 1) * entry + (most | 1) * sizeof(int);
  draft.add_shared({fmt::format("ShortListSpace<{}>", types), fmt::format("list{}", phase + 1),
                    round_up(draft.schedule.rows_per_block * row_bytes, entry), entry});
  return {Select{fmt::format("const auto {} = ShortTopK<{}>(shared.list{}, tile, {}).top_k({});",
                             result_name(program, id), types, phase + 1, row_name(value),
                             count_code(program[id].picks)),
                 phase}};
}

// What the phases before `end` take of the workspace. Each has an area with all the rows.
struct PickBytes {
  std::int64_t of_element = 0;
  std::int64_t of_row = 0;
};

PickBytes bytes_before(const Draft& draft, std::size_t end) {
  PickBytes bytes;
  for (const Phase& phase : std::span(draft.module.phases).first(end)) {
    if (phase.method == Method::hold)
      bytes.of_element += static_cast<std::int64_t>(value_bytes(draft.signature, phase.subject));
    if (phase.method == Method::top_k)
      bytes.of_row += std::int64_t{8} * draft.program.most_of(draft.program[phase.subject].picks);
  }
  return bytes;
}

std::string area_of(const Draft& draft, std::size_t phase) {
  const PickBytes bytes = bytes_before(draft, phase);
  return fmt::format("pick_space.area(rows, width, {}, {})", bytes.of_element, bytes.of_row);
}

std::string picks_of_row(const Draft& draft, std::size_t phase) {
  return fmt::format(
      "stored_picks(tile, {}, {})", area_of(draft, phase),
      draft.program.most_of(draft.program[draft.module.phases[phase].subject].picks));
}

}  // namespace

Body pick_in_warp(Draft& draft, std::size_t phase) {
  draft.add_template("short_rows");
  Body body{Heading{fmt::format("Phase {}.", phase + 1)}};
  return body += draft.module.phases[phase].method == Method::hold ? hold_in_warp(draft, phase)
                                                                   : top_k_in_warp(draft, phase);
}

void add_pick_space(Draft& draft) {
  const PickBytes bytes = bytes_before(draft, draft.module.phases.size());
  if (bytes.of_element == 0) return;
  draft.add_template("stored_rows");
  const Size even_elements = (draft.rows() * draft.width()).divided_up(2) * 2;
  draft.add_workspace(
      "PickSpace",
      {"pick_space", (even_elements * bytes.of_element + draft.rows() * bytes.of_row).id()});
}

Statement recall_from_pick_space(const Draft& draft, std::size_t phase) {
  const NodeId id = draft.module.phases[phase].subject;
  if (draft.module.phases[phase].method == Method::top_k) {
    return TemplateCall{fmt::format("[[maybe_unused]] const PickList<i64> {}{{{}}};",
                                    result_name(draft.program, id), picks_of_row(draft, phase))};
  }
  return TemplateCall{fmt::format("const StoredRow<{}> {}(tile, {});",
                                  cuda_type(draft.program[id].type), row_name(id),
                                  area_of(draft, phase))};
}

void add_top_k_launch(Draft& draft, std::size_t phase) {
  constexpr int kThreads = 256;
  const std::vector<Phase>& phases = draft.module.phases;
  const Node& node = draft.program[phases[phase].subject];
  const SearchSpace space(draft.signature, phases[phase], {kThreads, 1, /*has_long_columns=*/true});
  const auto held = std::ranges::find_if(phases, [&](const Phase& each) {
    return each.method == Method::hold && each.subject == node.slots[0];
  });
  Launch launch{fmt::format("_top_k{}", phase + 1), draft.rows().id(), kThreads, 1, space.bytes};
  launch.body = {TemplateCall{fmt::format("using Schedule = StoredRowSchedule<{}>;", kThreads)},
                 TemplateCall{fmt::format("auto& space = shared_memory<{}>();", space.type)},
                 TemplateCall{fmt::format("static_assert(sizeof space <= {});", space.bytes)},
                 TemplateCall{"const Tile<Schedule> tile{width, block_index(), 1, 0, 0};"}};
  launch.body += draft.wait();
  launch.body +=
      {recall_from_pick_space(draft, held - phases.begin()),
       Select{fmt::format("stored_top_k(space, tile, {}, {}, {});", row_name(node.slots[0]),
                          picks_of_row(draft, phase), count_code(node.picks)),
              phase}};
  draft.module.launches.push_back(std::move(launch));
}

}  // namespace rowjit
