#include "schedule/plan.hpp"

#include <algorithm>
#include <numeric>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

// The sizes here follow the structs in templates/. Each generated kernel asserts that they agree.
constexpr std::size_t kLineBytes = 128;
constexpr std::size_t kWordBytes = 8;

std::size_t partial_bytes(const Signature& signature, const Phase& phase) {
  std::size_t bytes = 0;
  for (const NodeId id : phase.results()) {
    const bool is_real = (*signature.program)[id].type == Type::real;
    const std::size_t size = is_real ? size_of(signature.compute) : sizeof(std::int64_t);
    bytes = round_up(bytes, size) + size;
  }
  return round_up(bytes, kWordBytes);
}

std::size_t shared_bytes(const Signature& signature, const Plan& plan) {
  const Schedule& schedule = plan.schedule;
  std::size_t bytes = 0;
  if (schedule.access == Access::staged) {
    const auto elements =
        std::size_t(schedule.columns_per_block()) * schedule.rows_per_block * schedule.row_turns;
    for (std::size_t i = 0; i < signature.program->operand_count(); ++i) {
      if (!owns_stage(signature, i)) continue;
      bytes += round_up(elements * size_of(signature.dtypes[i]), kLineBytes) + kLineBytes;
    }
  }
  if (schedule.exchanges()) {
    const int parts = schedule.lies_across_rows()
                          ? schedule.threads()
                          : schedule.threads_per_row / kWarpLanes * schedule.cluster_blocks;
    const std::size_t mailbox = schedule.strategy == Strategy::cluster ? kWordBytes : 0;
    for (const std::size_t partial : plan.partial_bytes) bytes += parts * partial + mailbox;
  }
  return round_up(bytes, kLineBytes);
}

std::vector<Step> split_steps(const Program& program, std::size_t phases) {
  std::vector<Step> steps;
  for (std::size_t phase = 0; phase < phases; ++phase) {
    steps.push_back({Step::Role::partial, phase});
    steps.push_back({Step::Role::merge, phase});
  }
  if (phases == 0 || !std::ranges::all_of(program.outputs, &Output::per_row)) {
    steps.push_back({Step::Role::finish, phases});
  }
  return steps;
}

std::int64_t chunks_per_row(const Schedule& schedule, const Problem& problem) {
  return ceil_div<std::int64_t>(problem.width, schedule.columns_per_block());
}

}  // namespace

std::int64_t Plan::blocks(const Step& step, const Problem& problem) const {
  if (step.role == Step::Role::merge) return problem.rows;
  const std::int64_t per_row =
      step.role == Step::Role::whole ? schedule.cluster_blocks : chunks_per_row(schedule, problem);
  // Rows that lie side by side do so only along the first of their axes.
  const std::int64_t run = schedule.lies_across_rows() ? problem.axes.sizes[0] : problem.rows;
  const std::int64_t held = std::int64_t{schedule.rows_per_block} * schedule.row_turns;
  return problem.rows / run * ceil_div(run, held) * per_row;
}

std::size_t Plan::workspace_bytes(const Problem& problem) const {
  if (schedule.strategy != Strategy::split) return 0;
  const auto slots = std::size_t(problem.rows * (chunks_per_row(schedule, problem) + 1));
  return slots * std::reduce(partial_bytes.begin(), partial_bytes.end());
}

Plan make_plan(const Signature& signature, const Schedule& schedule) {
  Plan plan;
  plan.schedule = schedule;
  plan.phases = find_phases(*signature.program, schedule.exchanges());
  plan.steps = schedule.strategy == Strategy::split
                   ? split_steps(*signature.program, plan.phases.size())
                   : std::vector<Step>{{Step::Role::whole}};
  for (const Phase& phase : plan.phases) {
    plan.partial_bytes.push_back(partial_bytes(signature, phase));
  }
  plan.shared_bytes = shared_bytes(signature, plan);
  return plan;
}

int sure_length(const Bucket& bucket, const Schedule& schedule) {
  if (schedule.strategy == Strategy::split) return 0;
  const std::int64_t narrowest = round_up<std::int64_t>(
      bucket.first_width, schedule.access == Access::direct ? schedule.pack : 1);
  // In a cluster, the last block gives up what the others' shares were rounded up by.
  const std::int64_t blocks = schedule.cluster_blocks;
  return static_cast<int>(
      std::max<std::int64_t>(narrowest / blocks - (blocks - 1) * kShareMultiple, 0));
}

}  // namespace rowjit
