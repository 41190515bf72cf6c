#include "schedule/grid.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace rowjit {
namespace {

constexpr std::int64_t kMaxBlocks = std::numeric_limits<std::int32_t>::max();

// With fewer, the parts of a sum across rows would be about as large as the rows.
constexpr std::int64_t kFewestRounds = 4;

// Each part of a sum is a multiple of this many values, as in templates/row_sums.cuh.
constexpr std::int64_t kPartMultiple = 8;

// Enough to occupy a GPU. The other threads of these blocks share out the parts.
constexpr std::int64_t kTotalBlocks = 128;

// Up to this many rows, one block makes the early sums sooner than two launches would.
constexpr std::int64_t kRowsPerEarlyPart = 8192;

// How much a relay reads between a row's first pass and its last. An H100's L2 cache keeps that
// much, but not twice as much.
constexpr std::int64_t kRelayBytes = 8 * kKiB * kKiB;

}  // namespace

Grid::Grid(const Plan& plan, const Problem& problem, int resident_blocks)
    : plan_(plan), rows_(problem.rows), chunks_(plan.schedule.cluster_blocks) {
  const Schedule& schedule = plan.schedule;
  const std::int64_t held = std::int64_t{schedule.rows_per_block} * schedule.row_turns;
  if (!schedule.lies_across_rows()) {
    row_tiles_ = ceil_div(rows_, held);
  } else if (rows_ > 0) {
    // Rows that lie side by side do so only along the first of their axes.
    row_tiles_ = rows_ / problem.axes.sizes[0] * ceil_div(problem.axes.sizes[0], held);
  }
  if (schedule.takes_chunks()) {
    chunks_ = ceil_div<std::int64_t>(std::max<std::int64_t>(problem.width, 1),
                                     schedule.columns_per_block());
    slot_bytes_ = static_cast<std::size_t>(rows_ * (chunks_ + 1)) *
                  std::reduce(plan.partial_bytes.begin(), plan.partial_bytes.end());
  }
  if (plan.sums_rows()) lay_out_sums(problem, resident_blocks);
  if (!plan.legs.empty() && rows_ > 0) lay_out_relay(problem);
  if (plan.sums_early()) {
    early_parts_ = std::clamp<std::int64_t>(ceil_div(rows_, kRowsPerEarlyPart), 1, kTotalThreads);
    early_bytes_ = problem.program().early_sums.size() * early_parts_ * sizeof(std::int64_t);
  }
  if (std::max({row_tiles_ * chunks_, schedule.takes_chunks() ? rows_ : 0, total_blocks_,
                relay_blocks_}) > kMaxBlocks) {
    fail_input("{}: {} rows of {} are more than one launch can cover; split the call",
               problem.program().name, problem.rows, problem.width);
  }
}

void Grid::lay_out_sums(const Problem& problem, int resident_blocks) {
  const Schedule& schedule = plan_.schedule;
  groups_ = row_tiles_;
  if (plan_.takes_rounds(plan_.output_step())) {
    groups_ = std::min(ceil_div(row_tiles_, kFewestRounds),
                       std::max<std::int64_t>(resident_blocks / chunks_, 1));
  }
  const int rows_in_warp = schedule.lies_across_rows()
                               ? std::min(schedule.rows_per_block, kWarpLanes)
                               : std::max(kWarpLanes / schedule.threads_per_row, 1);
  parts_ = groups_ * (schedule.rows_per_block / rows_in_warp);

  const Program& program = problem.program();
  for (const NodeId id : program.row_sums) {
    const std::int64_t length = varies_along_row(program[id].level) ? problem.width : 1;
    sum_bytes_ += static_cast<std::size_t>(parts_ * round_up(length, kPartMultiple)) *
                  value_bytes(problem.signature, id);
  }
  if (std::ranges::count(program.outputs, Extent::column, &Output::extent) > 0) {
    const auto share = std::bit_floor(static_cast<std::uint64_t>(problem.width / kTotalBlocks));
    total_columns_ = std::clamp<std::int64_t>(std::int64_t(share), kPartMultiple, kTotalThreads);
    total_blocks_ = std::max<std::int64_t>(ceil_div(problem.width, total_columns_), 1);
  }
}

void Grid::lay_out_relay(const Problem& problem) {
  const std::int64_t merges = std::ssize(plan_.phases);
  const std::int64_t passes = std::ssize(plan_.legs) - merges;
  const std::int64_t row_bytes =
      chunks_ * plan_.schedule.columns_per_block() * column_bytes(problem.signature);
  lag_ = std::min(std::max<std::int64_t>(kRelayBytes / (row_bytes * (passes - 1)), 1), rows_ / 2);
  relay_blocks_ = (rows_ + (passes - 1) * lag_) * (passes * chunks_ + merges);
  counter_bytes_ = static_cast<std::size_t>(rows_ + 1) * sizeof(std::uint32_t);
}

std::uint32_t Grid::blocks(const Step& step) const {
  if (step.role == Step::Role::reset) return relay_blocks_ > 0 ? 1 : 0;
  if (step.role == Step::Role::relay) return static_cast<std::uint32_t>(relay_blocks_);
  if (step.role == Step::Role::early) return static_cast<std::uint32_t>(early_parts_);
  if (step.role == Step::Role::early_total) return early_parts_ > 1 ? 1 : 0;
  if (step.role == Step::Role::merge || step.role == Step::Role::search)
    return static_cast<std::uint32_t>(rows_);
  if (step.role == Step::Role::total) return static_cast<std::uint32_t>(total_blocks_);
  return static_cast<std::uint32_t>((plan_.takes_rounds(step) ? groups_ : row_tiles_) * chunks_);
}

SumSpace Grid::sum_space(std::byte* workspace) const {
  return {workspace + slot_bytes_, static_cast<std::uint32_t>(row_tiles_),
          static_cast<std::uint32_t>(parts_), static_cast<std::uint32_t>(total_columns_)};
}

EarlySpace Grid::early_space(std::byte* workspace) const {
  return {workspace + slot_bytes_ + sum_bytes_, static_cast<std::uint32_t>(early_parts_)};
}

RelaySpace Grid::relay_space(std::byte* workspace) const {
  return {workspace + slot_bytes_ + sum_bytes_ + early_bytes_, static_cast<std::uint32_t>(lag_)};
}

}  // namespace rowjit
