#include "choose/tally.hpp"

#include <algorithm>

#include "ir/program.hpp"

namespace rowjit {
namespace {

class Tallier {
 public:
  explicit Tallier(const Module& module) : module_(module) {}

  [[nodiscard]] const Tally& tally() const { return tally_; }

  void operator()(const PlaceTile& tile) {
    is_in_sweep_ = tile.has_rows && tile.demands.instructions > 0;
    if (!is_in_sweep_) return;
    ++tally_.sweeps;
    tally_.instructions += tile.demands.instructions;
    tally_.unpackings += tile.demands.unpackings;
    tally_.kept_values = std::max(tally_.kept_values, tile.demands.kept_values);
  }

  void operator()(const Load& load) {
    const View& view = module_.views[load.operand];
    if (!is_in_sweep_) return;
    if (view.extent == Extent::element) {
      ++tally_.loads;
      tally_.loaded_bytes += static_cast<int>(size_of(view.dtype));
      tally_.late_loads += view.is_read_at_use ? 1 : 0;
    } else if (view.extent == Extent::column) {
      ++tally_.column_loads;
      tally_.column_bytes += static_cast<int>(size_of(view.dtype));
      tally_.late_column_loads += view.is_read_at_use ? 1 : 0;
    }
  }

  void operator()(const OpenOutput& output) {
    ++tally_.stores;
    tally_.stored_bytes += static_cast<int>(size_of(module_.views[output.operand].dtype));
  }

  void operator()(const Pass& pass) {
    if (!is_in_sweep_ || pass.only_column) return;
    for (const Term& term : pass.terms) tally_.terms += term.use == Term::Use::store ? 0 : 1;
  }

  void operator()(const WarpExchange& exchange) {
    ++meetings().shuffles;
    meetings().shuffled += static_cast<int>(exchange.nodes.size());
  }

  void operator()(const Exchange& exchange) {
    const Phase& phase = module_.phases[exchange.phase];
    ++meetings().exchanges;
    meetings().sends += exchange.ends_in_first ? 1 : 0;
    meetings().exchanged += exchange.ends_in_first ? 0 : static_cast<int>(phase.results().size());
    tally_.scans += phase.is_scan && is_in_sweep_ ? 1 : 0;
  }

  void operator()(const Running& running) {
    const int results = static_cast<int>(module_.phases[running.phase].results().size());
    if (running.action == Running::Action::merge_chunk) tally_.running_results += results;
    if (running.action != Running::Action::merge_lanes) return;
    ++meetings().shuffles;
    meetings().shuffled += results;
  }

  void operator()(const Partials& partials) {
    tally_.merges += partials.action == Partials::Action::merge_chunks ? 1 : 0;
  }

  void operator()(const Search& search) {
    tally_.searches += search.action == Search::Action::count ? 1 : 0;
  }

  void operator()(const RowSums& sums) {
    (sums.action >= RowSums::Action::total ? tally_.totals_sums : tally_.leaves_sums) = true;
  }

  void operator()(const auto& /*other*/) {}

 private:
  Meetings& meetings() { return is_in_sweep_ ? tally_.in_sweeps : tally_.after_sweeps; }

  const Module& module_;
  Tally tally_;
  bool is_in_sweep_ = false;
};

}  // namespace

Tally tally_of(const Launch& launch, const Module& module) {
  Tallier tallier(module);
  for (const Statement& statement : launch.body) std::visit(tallier, statement);
  Tally tally = tallier.tally();
  const Strategy strategy = module.schedule.strategy;
  tally.waits_for_blocks = strategy == Strategy::relay || strategy == Strategy::chain;
  return tally;
}

}  // namespace rowjit
