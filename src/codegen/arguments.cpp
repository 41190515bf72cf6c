#include "codegen/arguments.hpp"

#include <cstring>

namespace rowjit {

template <class T>
void KernelArguments::append(const T& value) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::memcpy(&words_[count_], &value, sizeof(T));
  pointers_[count_] = &words_[count_];
  ++count_;
}

KernelArguments::KernelArguments(const Problem& problem, const Schedule& schedule, void* workspace)
    : layout_{problem.axes, problem.strides} {
  const Program& program = problem.program();
  for (std::size_t i = 0; i < program.operand_count(); ++i) append(problem.data[i]);
  for (std::size_t i = 0; i < program.params.size(); ++i) {
    if (program.params[i].type != Type::real || problem.signature.compute == DType::f64) {
      append(problem.params[i]);
    } else {
      append(static_cast<float>(problem.params[i].real()));
    }
  }
  append(problem.rows);
  append(problem.width);
  if (schedule.strategy == Strategy::split) append(workspace);
  pointers_[count_] = &layout_;
}

}  // namespace rowjit
