#include "codegen/arguments.hpp"

namespace rowjit {

// A kernel's Layout is the axes and then the strides of as many operands as it has.
static_assert(offsetof(Problem, strides) == offsetof(Problem, axes) + sizeof(RowAxes));

KernelArguments::KernelArguments(const Problem& problem, const Plan& plan, const Grid& grid,
                                 void* workspace)
    : workspace_(workspace) {
  std::size_t count = 0;
  const auto append = [&](const void* value) { pointers_[count++] = const_cast<void*>(value); };
  const Program& program = problem.program();
  for (std::size_t i = 0; i < program.operand_count(); ++i) append(&problem.data[i]);
  for (std::size_t i = 0; i < program.params.size(); ++i) {
    if (program.params[i].type != Type::real || problem.signature.compute == DType::f64) {
      append(&problem.params[i]);
    } else {
      floats_[i] = static_cast<float>(problem.params[i].real());
      append(&floats_[i]);
    }
  }
  append(&problem.rows);
  append(&problem.width);
  if (plan.schedule.takes_chunks()) append(&workspace_);
  if (plan.sums_rows()) {
    sums_ = grid.sum_space(static_cast<std::byte*>(workspace));
    append(&sums_);
  }
  if (plan.sums_early()) {
    early_ = grid.early_space(static_cast<std::byte*>(workspace));
    append(&early_);
  }
  if (!plan.legs.empty()) {
    relay_ = grid.relay_space(static_cast<std::byte*>(workspace));
    append(&relay_);
  }
  append(&problem.axes);  // A kernel for dense operands does not take it.
}

}  // namespace rowjit
