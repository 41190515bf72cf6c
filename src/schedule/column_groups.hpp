// Where a schedule puts the columns of a group.
#pragma once

#include "ir/program.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

// Whether each group lies within one pack, or is the packs of some neighbouring lanes of a warp.
// Any other must be reduced through the workspace, which only a split does.
bool stays_in_warp(int group, const Schedule& schedule);

// The same for all the groups that the program reduces.
bool groups_stay_in_warp(const Program& program, const Schedule& schedule);

// The pack with which they do, if there is one, where elements are moved one at a time.
int pack_for_groups(const Program& program, Schedule schedule);

bool suits_groups(const Program& program, const Schedule& schedule);

// How many of a thread's neighbouring elements are sure to be in one group.
int run_in_group(int group, const Schedule& schedule);

// The blocks of a cluster take shares of a row that are multiples of this many columns. So they
// split no group, no cache line of an aligned row, and no sector of one that lies across the tile.
int share_multiple(const Program& program, const Schedule& schedule);

}  // namespace rowjit
