#include "lower/launching.hpp"

#include <algorithm>
#include <limits>

#include "support/error.hpp"

namespace rowjit {

// A kernel's Layout is the axes and then the strides of as many operands as it has.
static_assert(offsetof(Problem, strides) == offsetof(Problem, axes) + sizeof(RowAxes));

Geometry::Geometry(const Module& module, const Problem& problem, int resident_blocks,
                   const Target& target) {
  evaluate_sizes(module.sizes,
                 {problem.rows, problem.width, problem.axes.sizes[0], resident_blocks,
                  target.l2_bytes, problem.sets(), problem.axes.has_short_runs(), problem.rest},
                 sizes_);
  std::int64_t most = 0;
  for (const SizeId count : module.counts) most = std::max(most, sizes_[count]);
  for (const Launch& launch : module.launches) most = std::max(most, sizes_[launch.blocks]);
  if (most > std::numeric_limits<std::int32_t>::max()) {
    fail_input("{}: {} rows of {} are more than one launch can cover; split the call",
               problem.program().name, problem.rows, problem.width);
  }
  for (const WorkspaceBuffer& buffer : module.workspace) workspace_bytes_ += sizes_[buffer.bytes];
}

RowDivisors divisors_of(const Problem& problem) {
  const RowAxes& axes = problem.axes;
  RowDivisors divisors;
  // The numbers of a last block's idle rows must fit 32 bits too.
  if (axes.count > std::ssize(divisors.sizes) + 1 ||
      problem.rows > std::numeric_limits<std::int32_t>::max())
    return {};
  for (std::int64_t axis = 0; axis + 1 < axes.count; ++axis) {
    if (axes.sizes[axis] < 2) return {};
    divisors.reciprocals[axis] = reciprocal_of(axes.sizes[axis]);
    divisors.sizes[axis] = static_cast<std::uint32_t>(axes.sizes[axis]);
  }
  divisors.axes = static_cast<std::uint32_t>(axes.count);
  return divisors;
}

KernelArguments::KernelArguments(const Module& module, const Problem& problem,
                                 const Geometry& geometry, void* workspace) {
  auto* next = static_cast<std::byte*>(workspace);
  const auto value_of = [&](const Argument& argument) -> const void* {
    const std::size_t i = argument.index;
    switch (argument.source) {
      case Argument::Source::operand:
        return &problem.data[i];
      case Argument::Source::param:
        return &problem.params[i];
      case Argument::Source::param_as_f32:
        return &(floats_[i] = static_cast<float>(problem.params[i].real()));
      case Argument::Source::size:
        return &geometry[i];
      case Argument::Source::workspace:
        buffers_.at(i) = {std::exchange(next, next + geometry[module.workspace[i].bytes]), {}};
        std::ranges::transform(
            module.workspace[i].fields, buffers_[i].fields.begin(),
            [&](SizeId field) { return static_cast<std::uint32_t>(geometry[field]); });
        return &buffers_[i];
      case Argument::Source::table:
        return &problem.tables[i];
      case Argument::Source::stage:
        return &stage_;
      case Argument::Source::divisors:
        return &(divisors_ = divisors_of(problem));
      case Argument::Source::layout:
        break;
    }
    return &problem.axes;
  };
  for (std::size_t i = 0; i < module.arguments.size(); ++i)
    pointers_.at(i) = const_cast<void*>(value_of(module.arguments[i]));
}

}  // namespace rowjit
