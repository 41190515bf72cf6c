#include "schedule/plan.hpp"

#include <algorithm>
#include <utility>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

// The sizes here follow the structs in templates/. Each generated kernel asserts that they agree.
constexpr std::size_t kLineBytes = 128;
constexpr std::size_t kWordBytes = 8;
constexpr std::size_t kHistogramBytes = 10 * kKiB + 16;
constexpr std::size_t kBinsBytes = 2 * kKiB;
constexpr std::size_t kBinMailboxesBytes = 128;

std::size_t partial_bytes(const Signature& signature, const Phase& phase) {
  std::size_t bytes = 0;
  for (const NodeId id : phase.results()) {
    const std::size_t size = value_bytes(signature, id);
    bytes = round_up(bytes, size) + size;
  }
  return round_up(bytes, kWordBytes);
}

std::size_t shared_bytes(const Signature& signature, const Plan& plan) {
  const Schedule& schedule = plan.schedule;
  std::size_t bytes = signature.program->has_cutoff ? kHistogramBytes : 0;
  if (schedule.access == Access::staged) {
    const auto elements =
        std::size_t(schedule.columns_per_block()) * schedule.rows_per_block * schedule.row_turns;
    for (std::size_t i = 0; i < signature.program->operand_count(); ++i) {
      if (!owns_stage(signature, i)) continue;
      bytes += round_up(elements * size_of(signature.dtypes[i]), kLineBytes) + kLineBytes;
    }
  }
  if (schedule.exchanges()) {
    const bool is_cluster = schedule.strategy == Strategy::cluster;
    // A block of a cluster has a slot for each warp of the row, and an outbox for its own.
    const int parts = schedule.lies_across_rows()
                          ? schedule.threads()
                          : schedule.threads_per_row / kWarpLanes *
                                (is_cluster ? schedule.cluster_blocks + 1 : 1);
    const std::size_t mailbox = is_cluster ? kWordBytes : 0;
    for (std::size_t i = 0; i < plan.phases.size(); ++i) {
      const bool sends_bins = plan.phases[i].is_search && is_cluster;
      bytes += sends_bins ? kBinsBytes + kBinsBytes / schedule.cluster_blocks + kBinMailboxesBytes
                          : parts * plan.partial_bytes[i] + mailbox;
    }
  }
  if (schedule.strategy == Strategy::relay) bytes += kWordBytes;
  return round_up(bytes, kLineBytes);
}

std::vector<Step> split_steps(const Program& program, const std::vector<Phase>& phases) {
  std::vector<Step> steps;
  for (std::size_t phase = 0; phase < phases.size(); ++phase) {
    steps.push_back({phases[phase].is_search ? Step::Role::search : Step::Role::partial, phase});
    if (!phases[phase].is_search) steps.push_back({Step::Role::merge, phase});
  }
  const auto is_per_row = [](const Output& output) { return output.extent == Extent::row; };
  if (phases.empty() || phases.back().is_search ||
      !std::ranges::all_of(program.outputs, is_per_row)) {
    steps.push_back({Step::Role::finish, phases.size()});
  }
  return steps;
}

}  // namespace

int Plan::threads(const Step& step) const {
  if (step.only_sums_rows()) return kTotalThreads;
  return step.role == Step::Role::merge && legs.empty() ? kMergeThreads : schedule.threads();
}

int Plan::cluster_blocks(const Step& step) const {
  return step.role == Step::Role::whole ? schedule.cluster_blocks : 1;
}

std::size_t Plan::shared_bytes_of(const Step& step) const {
  if (step.only_sums_rows()) return kTotalThreads * kWordBytes;
  return step.role == Step::Role::merge ? kMergeThreads / kWarpLanes * partial_bytes[step.phase]
                                        : shared_bytes;
}

Plan make_plan(const Signature& signature, const Schedule& schedule) {
  Plan plan;
  plan.schedule = schedule;
  plan.phases = find_phases(*signature.program, schedule.exchanges(), !schedule.takes_chunks());
  plan.steps = schedule.takes_chunks() ? split_steps(*signature.program, plan.phases)
                                       : std::vector<Step>{{Step::Role::whole}};
  if (schedule.strategy == Strategy::relay)
    plan.legs = std::exchange(plan.steps, {{Step::Role::reset}, {Step::Role::relay}});
  if (!signature.program->early_sums.empty())
    plan.steps.insert(plan.steps.begin(), {{Step::Role::early}, {Step::Role::early_total}});
  if (signature.program->has_totals()) plan.steps.push_back({Step::Role::total});
  for (const Phase& phase : plan.phases) {
    plan.partial_bytes.push_back(partial_bytes(signature, phase));
  }
  plan.shared_bytes = shared_bytes(signature, plan);
  return plan;
}

int sure_length(const Bucket& bucket, const Schedule& schedule) {
  if (schedule.takes_chunks()) return 0;
  const std::int64_t narrowest = round_up<std::int64_t>(
      bucket.first_width, schedule.access == Access::direct ? schedule.pack : 1);
  // In a cluster, the last block gives up what the others' shares were rounded up by.
  const std::int64_t blocks = schedule.cluster_blocks;
  return static_cast<int>(
      std::max<std::int64_t>(narrowest / blocks - (blocks - 1) * kShareMultiple, 0));
}

}  // namespace rowjit
