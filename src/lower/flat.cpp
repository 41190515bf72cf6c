// The strategy flat, for programs in which no element depends on another.
#include <fmt/core.h>

#include "lower/draft.hpp"

namespace rowjit {
namespace {

// Dense rows can be taken as a single long one, whose pieces are all full, unless a value depends
// on which row or column it is in. An aligned input with a value a column is read in packs, and so
// needs its rows too.
bool takes_rows_as_one(const Draft& draft) {
  const Program& program = draft.program;
  return draft.bucket.is_dense && ignores_rows(program) &&
         (draft.schedule.access == Access::shifted || !program.has_input(Extent::column));
}

// A store that is not aligned costs more than such a load.
std::size_t operand_to_align(const Program& program) {
  for (std::size_t i = program.inputs.size(); i < program.operand_count(); ++i) {
    if (program.is_tiled(i)) return i;
  }
  return program.leader;
}

}  // namespace

void lower_flat(Draft& draft) {
  const Schedule& schedule = draft.schedule;
  Module& module = draft.module;
  draft.add_template("flat");
  const bool as_one = takes_rows_as_one(draft);
  const bool shifts = schedule.access == Access::shifted;
  for (View& view : module.views) view.repeats = as_one && view.extent == Extent::column;

  const Size length = as_one ? draft.rows() * draft.width() : draft.width();
  const Size pieces = (length + (shifts ? schedule.pack - 1 : 0))
                          .at_least(1)
                          .divided_up(schedule.columns_per_block())
                          .named("pieces");
  module.arguments.push_back({Argument::Source::size, pieces.id(), "i64 pieces"});

  TileWork work{.tile = {fmt::format("auto tile = tile_of_piece<Schedule>({}, pieces);",
                                     as_one ? "1, rows * width" : "rows, width"),
                         as_one ? "a piece of all the rows, taken as one" : "a piece of a row"},
                .before_loads = draft.start(),
                .writes_outputs = true};
  if (shifts) work.tile.shifted_to = operand_to_align(draft.program);
  Launch launch = draft.launch_of_tiles("");
  launch.blocks =
      (as_one ? pieces : pieces * draft.rows()).divided_up(schedule.rows_per_block).id();
  launch.body += draft.work_on(std::move(work));
  module.launches.push_back(std::move(launch));
}

}  // namespace rowjit
