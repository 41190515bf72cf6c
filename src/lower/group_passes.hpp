// Reductions over groups of columns. They belong to no phase: each tile makes those that it needs,
// just before it does.
#pragma once

#include <set>

#include "lower/body.hpp"
#include "lower/phases.hpp"
#include "schedule/column_groups.hpp"

namespace rowjit {

// The reductions that go through the workspace. Each has the area of its place in this list.
std::vector<NodeId> groups_in_workspace(const Program& program, const Schedule& schedule);

// For the statements of one tile, in their order.
class GroupPasses {
 public:
  GroupPasses(const Program& program, const Schedule& schedule, const std::vector<Phase>& phases);

  // The body, with what each of its statements needs of groups before it.
  Body added_to(const Body& body);

  // The passes and the recalls that a pass needs, and that have not been made.
  Body before(const Pass& pass);

 private:
  const Program& program_;
  const std::vector<Phase>& phases_;
  std::vector<NodeId> in_workspace_;
  std::set<NodeId> known_;
};

}  // namespace rowjit
