#include "ops/check.hpp"

#include <algorithm>

#include "ops/definition.hpp"
#include "support/dtype.hpp"
#include "support/error.hpp"
#include "support/shape.hpp"

namespace rowjit {
namespace {

const Tensor& bound_tensor(const Call& call, std::size_t operand) {
  const std::optional<Tensor>& tensor = CallAccess::tensor(call, operand);
  if (!tensor) {
    const Program& program = call.op().definition().program;
    fail_input("{} needs the {} '{}'", program.name,
               operand < program.inputs.size() ? "input" : "output", program.operand_name(operand));
  }
  return *tensor;
}

// A 0-D tensor is one row of one element.
void check_axis(const Call& call, std::size_t rank) {
  const int axes = std::max(static_cast<int>(rank), 1);
  if (call.axis() < -axes || call.axis() >= axes) {
    fail_input("{}: axis {} is out of range for rank {}; the valid range is [{}, {}]",
               call.op().name(), call.axis(), rank, -axes, axes - 1);
  }
  if (call.axis() != -1 && call.axis() != axes - 1) {
    fail_input("{}: axis {} is not the last of {}; only the last axis can be reduced",
               call.op().name(), call.axis(), rank);
  }
}

bool keeps_axis(const Call& call) {
  const std::vector<Setting>& settings = call.op().definition().settings;
  for (std::size_t i = 0; i < settings.size(); ++i) {
    if (settings[i].is_flag && settings[i].name == kKeepdim) {
      return CallAccess::setting(call, i) != 0;
    }
  }
  return false;
}

Dims shape_of_operand(const Call& call, std::size_t operand, const Dims& full) {
  if (full.empty() || !call.op().definition().program.is_per_row(operand)) return full;
  Dims shape(std::span(full.begin(), full.size() - 1));
  if (keeps_axis(call)) shape.push_back(1);
  return shape;
}

void check_overlap(const Problem& problem, std::size_t output, std::size_t other) {
  const auto start = [&](std::size_t i) {
    return reinterpret_cast<std::uintptr_t>(problem.data[i]);
  };
  const auto end = [&](std::size_t i) { return start(i) + problem.bytes(i); };
  if (std::max(start(output), start(other)) >= std::min(end(output), end(other))) return;
  const Program& program = problem.program();
  const bool in_place =
      other < program.inputs.size() && start(output) == start(other) && end(output) == end(other);
  if (!in_place) {
    fail_input(
        "{}: the output '{}' overlaps '{}'; an output must be apart from the other "
        "operands, or exactly the same as an input",
        program.name, program.operand_name(output), program.operand_name(other));
  }
}

}  // namespace

void bind_inputs(Call& call, DType dtype, const Dims& shape) {
  for (const Input& input : call.op().definition().program.inputs) {
    call.bind(input.name, {nullptr, dtype, shape});
  }
}

Problem check_shapes(const Call& call) {
  const Program& program = call.op().definition().program;
  const Tensor& first = bound_tensor(call, 0);
  element_count(first.shape);
  check_axis(call, first.shape.size());

  Problem problem;
  problem.signature = {.program = &program, .compute = compute_type_of(first.dtype)};
  problem.rows = 1;
  problem.width = 1;
  for (const std::int64_t size : first.shape) problem.rows *= std::exchange(problem.width, size);

  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    problem.signature.dtypes[i] = first.dtype;
    if (i >= program.inputs.size() && !CallAccess::tensor(call, i)) continue;
    const Tensor& tensor = bound_tensor(call, i);
    if (tensor.dtype != first.dtype) {
      fail_input("{}: '{}' is {}, but must be {} like '{}'", program.name, program.operand_name(i),
                 name_of(tensor.dtype), name_of(first.dtype), program.operand_name(0));
    }
    if (const Dims shape = shape_of_operand(call, i, first.shape); tensor.shape != shape) {
      fail_input("{}: '{}' has the shape {}, but must have {}", program.name,
                 program.operand_name(i), to_string(tensor.shape), to_string(shape));
    }
    if (reinterpret_cast<std::uintptr_t>(tensor.data) % size_of(tensor.dtype) != 0) {
      fail_input("{}: the address of '{}' is not a multiple of {}, the size of its elements",
                 program.name, program.operand_name(i), size_of(tensor.dtype));
    }
    problem.data[i] = static_cast<std::byte*>(tensor.data);
  }
  for (std::size_t i = 0; i < program.params.size(); ++i) {
    problem.params[i] = CallAccess::setting(call, i);
  }
  return problem;
}

Problem check(const Call& call) {
  const Problem problem = check_shapes(call);
  const Program& program = problem.program();
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    if (bound_tensor(call, i).data == nullptr && problem.bytes(i) > 0) {
      fail_input("{}: the data of '{}' is null", program.name, program.operand_name(i));
    }
    if (i < program.inputs.size()) continue;
    for (std::size_t other = 0; other < i; ++other) check_overlap(problem, i, other);
  }
  return problem;
}

std::vector<OutputInfo> Call::outputs() const {
  const Problem problem = check_shapes(*this);
  const Program& program = problem.program();
  std::vector<OutputInfo> outputs;
  for (std::size_t i = program.inputs.size(); i < program.operand_count(); ++i) {
    outputs.push_back({program.operand_name(i), problem.signature.dtypes[i],
                       shape_of_operand(*this, i, bound_tensor(*this, 0).shape)});
  }
  return outputs;
}

}  // namespace rowjit
