// A module under construction, and what the lowerings of all strategies share.
#pragma once

#include "lower/module.hpp"

namespace rowjit {

// How the warps of a row reach each other's results, through a struct in shared memory.
struct Scope {
  std::string_view name;
  std::string_view exchange_type;
  std::size_t slots = 0;  // Each holds a phase's results.
  std::size_t extra_bytes = 0;
  std::string_view bins_type = "BlockBins";  // What a search has in its place.
  std::optional<std::size_t> bins_bytes = {};
  std::string awaiting = {};  // A call that must return before the first exchange.
  bool can_end_in_first = false;
  bool starts_in_block = false;  // The struct's member `block` has an exchange that comes first.
};

// The work on one tile, to which Draft::work_on adds the loads and the outputs.
struct TileWork {
  PlaceTile tile;
  Body before_loads = {};
  Body after_loads = {};
  Body phases = {};
  bool writes_outputs = false;
  bool may_branch = true;  // Whether Schedule::branch_after_loads is for this tile.
};

class Draft {
 public:
  Draft(const Signature& call, const Bucket& calls, const Schedule& chosen);

  Size size(SizeRule::Op leaf) { return {module.sizes, {leaf}}; }
  Size rows() { return size(SizeRule::Op::rows); }
  Size width() { return size(SizeRule::Op::width); }
  Size tiles_of(const Size& some_rows);  // How many tiles it takes to have each of them in one.
  Size run_of_rows();
  Size row_tiles() { return tiles_of(rows()).named("row_tiles"); }
  Size chunks();  // How many it takes along a row.

  [[nodiscard]] Scope scope_of_block() const;
  void plan_phases(const Scope& scope, Residence residence);

  // Among the phases in which the threads of a row meet.
  [[nodiscard]] bool is_first_meeting(std::size_t phase) const;
  [[nodiscard]] bool is_last_meeting(std::size_t phase) const;

  void add_template(std::string_view name);
  void add_shared(SharedBuffer buffer);
  void add_workspace(std::string_view type, WorkspaceBuffer buffer);

  // With the schedule's blocks and the shared memory that has been added. It has no grid yet.
  [[nodiscard]] Launch launch_of_tiles(std::string suffix) const;

  // What a launch does before it touches memory, what it does next, and both.
  [[nodiscard]] Body wait() const;
  [[nodiscard]] Body recall_early_sums() const;
  [[nodiscard]] Body start() const;

  // The passes of a phase, after which each thread or each warp has its own results.
  enum class Within : std::uint8_t { thread, warp };
  [[nodiscard]] Body reduce_within(Within within, std::size_t index) const;
  [[nodiscard]] Body exchange(std::size_t phase, bool is_final = true) const;
  [[nodiscard]] Search prepare_search(std::size_t phase) const;

  // Afterwards every thread of the row has the phase's results.
  [[nodiscard]] Body reduce_on_chip(std::size_t phase) const;

  // For rows side by side: the tile of this block, of `chunks` along the row.
  [[nodiscard]] std::string tile_of_columns(std::string_view block, std::string_view chunks) const;
  [[nodiscard]] std::string tile_of_rows(
      std::string_view block) const;  // A cluster's, or a block's.
  [[nodiscard]] PlaceTile tile(std::string_view expression, std::string_view meaning) const;
  [[nodiscard]] Body load_row_inputs() const;
  [[nodiscard]] Body load_tile(const std::set<std::size_t>& inputs, bool may_branch) const;
  Body work_on(TileWork work);

  const Signature& signature;
  const Program& program;
  const Bucket& bucket;
  const Schedule& schedule;
  Module module;

 private:
  void aim_loads(Body& before_loads, const std::set<std::size_t>& inputs) const;
  [[nodiscard]] Body open_outputs(std::set<std::size_t>& open) const;
  [[nodiscard]] Pass output_pass() const;
  bool store_in_first_pass(Pass& outputs, Body& phases) const;
  [[nodiscard]] Body store_staged_outputs() const;

  Scope scope_;
};

// One file lowers each family of strategies. It adds the launches, and what only they need.
void lower_on_chip(Draft& draft);
void lower_split(Draft& draft);
void lower_relay(Draft& draft);
void lower_chain(Draft& draft);
void lower_stream(Draft& draft);
void lower_flat(Draft& draft);

}  // namespace rowjit
