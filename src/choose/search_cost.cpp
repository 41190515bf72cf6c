#include "choose/search_cost.hpp"

#include <cmath>

#include "support/arithmetic.hpp"
#include "support/dtype.hpp"

namespace rowjit {
namespace {

class SearchCost {
 public:
  SearchCost(const KernelFacts& kernel, const KernelFacts::OfLaunch& launch, const CallSize& call,
             const Target& target, const Weights& weights)
      : kernel_(kernel),
        schedule_(kernel.schedule),
        launch_(launch.launch),
        tally_(launch.tally),
        searches_(launch.tally.long_searches),
        target_(target),
        w_(weights),
        rows_(static_cast<double>(call.rows)),
        width_(static_cast<double>(call.width)) {}

  [[nodiscard]] double microseconds() const {
    const double blocks = busiest_sm();
    double waves = std::max(blocks / resident_, 1.0);
    waves += w_.search_partial_wave * (std::ceil(waves) - waves);
    const double issuing = blocks * warps_ * instructions_ * w_.instruction;
    const double loading =
        blocks * launch_.threads * elements_ * w_.search_cached_byte *
        (tally_.loaded_bytes + tally_.stored_bytes + w_.column_byte * tally_.column_bytes);
    const double moving = memory_traffic();
    const double reading =
        overlapped({issuing, loading, moving, waves * wait_for_passes()}, w_.pass_overlap);
    const double meeting = waves * wait_for_meetings() + blocks * w_.search_start * is_team_;
    // Only blocks that have drifted apart read while others meet.
    const double steady = overlapped({reading, meeting}, w_.meeting_overlap * std::log2(resident_));
    return w_.launch + steady + (reading + meeting - steady) / std::pow(waves, w_.drifting);
  }

 private:
  [[nodiscard]] double resident() const {
    const double by_shared =
        1.0 * (target_.max_shared_bytes + kKiB) / static_cast<double>(launch_.shared_bytes + kKiB);
    return std::clamp(std::floor(by_shared), 1.0, 1.0 * std::max(launch_.resident_blocks, 1));
  }

  // A cluster must lie within one group of SMs, which leaves some of those out.
  [[nodiscard]] double busiest_sm() const {
    const double idle = schedule_.cluster_blocks > 2 ? w_.idle_sms * doublings_ : 0;
    const double mean = rows_ * schedule_.cluster_blocks / target_.sm_count * (1 + idle);
    const double spare = std::max(std::min(resident_ - mean, mean - 0.5), 0.0);
    const double rounding = mean < 1 ? 1 : w_.search_rounding;
    return mean + rounding * (std::ceil(mean) - mean) + w_.search_early_start * spare;
  }

  // Of a thread.
  [[nodiscard]] double instructions() const {
    const double narrow = size_of(kernel_.view.dtype) < 4 ? w_.narrow_element : 0;
    const double moving = narrow + (schedule_.moves_packs() ? 0 : w_.lone_element);
    const double keeping =
        schedule_.keep ? w_.kept_element * (searches_.count + searches_.passes()) : 0;
    const double each = w_.search_arithmetic * tally_.instructions * kernel_.real_words +
                        moving * (tally_.loads + tally_.column_loads + tally_.stores) +
                        w_.bounding * (tally_.sweeps + tally_.terms) +
                        w_.weighing * searches_.weighings + w_.binning * searches_.binnings +
                        w_.sifting * searches_.siftings + keeping;
    return elements_ * each + pieces_ * tally_.sweeps * w_.piece +
           w_.long_search * searches_.count + w_.draw * searches_.draws +
           w_.histogram * searches_.histograms;
  }

  [[nodiscard]] double memory_traffic() const {
    const double running = std::min(resident_ * target_.sm_count / schedule_.cluster_blocks, rows_);
    const double once = 1.0 * tally_.loaded_bytes / tally_.sweeps;
    const double again = share_missing(running * width_ * kernel_.tiled_bytes, target_,
                                       w_.search_reread_share, w_.search_cache_edge);
    const double bytes =
        (once + tally_.stored_bytes) * misses_ + (tally_.loaded_bytes - once) * again;
    return rows_ * width_ * bytes * w_.search_memory_byte / target_.sm_count;
  }

  [[nodiscard]] double wait_for_passes() const {
    const double trips = schedule_.moves_packs() ? schedule_.trips : 1;
    const double memory =
        w_.piece_memory_wait * misses_ *
        (schedule_.branch_after_loads ? 1 : 1 + w_.put_off_piece * std::log2(trips));
    const double branch = schedule_.branch_after_loads && trips > 1 ? w_.piece_branch_wait : 0;
    return pieces_ * (tally_.sweeps * (w_.piece_wait + branch) + memory) +
           instructions_ * w_.search_instruction_wait;
  }

  [[nodiscard]] double wait_for_meetings() const {
    const double cluster = is_team_ * (1 + w_.large_team * schedule_.cluster_blocks);
    const double meetings = searches_.count + w_.reduction_meeting * tally_.after_sweeps.exchanges;
    // A sampler goes through one warp's run again, and a list through a strand for each entry.
    const double strands = searches_.listed * elements_ / std::min(schedule_.trips, 4);
    const double revisited =
        searches_.listed > 0 ? w_.strand * strands / team_ : elements_ / warps_;
    const double pairs = std::pow(std::min(searches_.listed, 128), 2);
    return meetings * (w_.long_search_wait + w_.team_wait * cluster + w_.team_warp_wait * warps_) +
           (searches_.listed > 0 ? w_.list_wait + w_.team_list_wait * cluster : 0) +
           searches_.histograms *
               (w_.histogram_wait + w_.team_histogram_wait * cluster + w_.bin_wait / warps_) +
           revisited * (schedule_.keep ? w_.kept_revisit_wait : w_.revisit_wait) +
           w_.pair_wait * pairs / launch_.threads + w_.draw_wait * searches_.draws +
           w_.sort_wait * std::max(searches_.listed - 128, 0) *
               (1 + w_.sorting_threads / launch_.threads);
  }

  const KernelFacts& kernel_;
  const Schedule& schedule_;
  const Launch& launch_;
  const Tally& tally_;
  const LongSearches& searches_;
  const Target& target_;
  const Weights& w_;
  double rows_;
  double width_;
  double warps_ = 1.0 * launch_.threads / kWarpLanes;
  double team_ = 1.0 * launch_.threads * schedule_.cluster_blocks;
  double is_team_ = schedule_.cluster_blocks > 1 ? 1 : 0;
  double doublings_ = std::log2(schedule_.cluster_blocks);
  double pieces_ = std::ceil(width_ / team_ / schedule_.elements_per_thread());
  double elements_ =
      width_ / team_ + w_.idle_piece * (pieces_ * schedule_.elements_per_thread() - width_ / team_);
  double resident_ = resident();
  double instructions_ = instructions();
  double misses_ = share_missing(rows_ * width_ * kernel_.tiled_bytes, target_,
                                 w_.search_cache_share, w_.search_cache_edge);
};

}  // namespace

double search_microseconds(const KernelFacts& kernel, const KernelFacts::OfLaunch& launch,
                           const CallSize& call, const Target& target, const Weights& weights) {
  if (launch.tally.sweeps > 0)
    return SearchCost(kernel, launch, call, target, weights).microseconds();
  // One of a split, with a block for each row.
  const double waves = std::ceil(static_cast<double>(call.rows) / target.sm_count);
  const double sorting = weights.stored_pick * launch.tally.long_searches.listed;
  return waves * (weights.stored_search + sorting +
                  weights.stored_column * static_cast<double>(call.width));
}

}  // namespace rowjit
