#include "choose/tally.hpp"

#include <algorithm>

#include "ir/program.hpp"

namespace rowjit {
namespace {

void add_search(const Program& program, const Phase& phase, LongSearches& searches) {
  constexpr int kUsualRank = 64;  // Of a top_k filter or a cutoff.
  constexpr int kMostBounded = 512;
  constexpr int kHistograms = 3;
  const auto add_histograms = [&](bool has_weights) {
    searches.histograms += kHistograms;
    searches.siftings += kHistograms - (has_weights ? 1 : 0);
    searches.weighings += has_weights ? 1 : 0;
    ++searches.binnings;
  };
  ++searches.count;
  if (phase.method == Phase::Method::top_k) {
    const int most = program.most_of(program[phase.subject].picks);
    searches.listed += most;
    if (most > kMostBounded) add_histograms(false);
  } else if (phase.method == Phase::Method::cutoff) {
    if (values_read_by(program, phase).size() > 1) return add_histograms(false);
    searches.listed += kUsualRank;
  } else {
    const SampleMatch& sample = phase.sample;
    ++searches.draws;
    searches.weighings +=
        static_cast<int>(std::ranges::count(phase.reductions, sample.sum_of_weights));
    if (sample.operands.top_k) {
      searches.listed += kUsualRank;
      return;
    }
    ++searches.weighings;
    if (sample.operands.top_p) add_histograms(true);
  }
}

class Tallier {
 public:
  Tallier(const Program& program, const Module& module) : program_(program), module_(module) {}

  [[nodiscard]] const Tally& tally() const { return tally_; }

  void operator()(const PlaceTile& tile) {
    start(tile.demands, tile.has_rows && tile.demands.instructions > 0);
  }

  void operator()(const Reader& reader) {
    was_in_sweep_ = is_in_sweep_;
    before_reader_ = tally_;
    start(reader.demands, !reader.is_single);
  }

  void operator()(const EndReader& /*end*/) { is_in_sweep_ = was_in_sweep_; }

  void operator()(const Select& select) {
    const Phase& phase = module_.phases[select.phase];
    if (module_.schedule.strategy == Strategy::warp) {
      ++tally_.short_searches;
      tally_.short_picks += program_.most_of(program_[phase.subject].picks);
      return;
    }
    const int earlier = tally_.long_searches.passes();
    add_search(program_, phase, tally_.long_searches);
    if (module_.schedule.strategy != Strategy::stream) return;
    if (values_read_by(program_, phase).size() > 1) {
      repeat_reader(tally_.long_searches.passes() - earlier - 1);
    } else if (!module_.schedule.keep) {
      repeat_reader(tally_.long_searches.passes() - earlier);
    }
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
    if (!phase.is_scan || !is_in_sweep_) return;
    ++tally_.scans;
    tally_.integer_scans += program_[phase.reductions.front()].type == Type::integer ? 1 : 0;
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
  void start(const Demands& demands, bool is_sweep) {
    is_in_sweep_ = is_sweep;
    if (!is_sweep) return;
    ++tally_.sweeps;
    tally_.instructions += demands.instructions;
    tally_.unpackings += demands.unpackings;
    tally_.kept_values = std::max(tally_.kept_values, demands.kept_values);
  }

  void repeat_reader(int times) {
    for (int Tally::*count : {&Tally::sweeps, &Tally::instructions, &Tally::unpackings,
                              &Tally::loads, &Tally::loaded_bytes, &Tally::column_loads,
                              &Tally::column_bytes, &Tally::late_column_loads})
      tally_.*count += times * (tally_.*count - before_reader_.*count);
  }

  Meetings& meetings() { return is_in_sweep_ ? tally_.in_sweeps : tally_.after_sweeps; }

  const Program& program_;
  const Module& module_;
  Tally tally_;
  bool is_in_sweep_ = false;
  bool was_in_sweep_ = false;  // Before the reader in hand.
  Tally before_reader_;
};

}  // namespace

Tally tally_of(const Program& program, const Launch& launch, const Module& module) {
  Tallier tallier(program, module);
  for (const Statement& statement : launch.body) std::visit(tallier, statement);
  Tally tally = tallier.tally();
  const Strategy strategy = module.schedule.strategy;
  tally.waits_for_blocks = strategy == Strategy::relay || strategy == Strategy::chain;
  return tally;
}

}  // namespace rowjit
