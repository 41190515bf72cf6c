#include "schedule/operands.hpp"

#include <algorithm>
#include <bitset>
#include <numeric>

namespace rowjit {

int pack_length(const Signature& signature) {
  std::size_t widest = 1;
  for (std::size_t i = 0; i < signature.program->operand_count(); ++i) {
    if (!signature.program->is_per_row(i)) widest = std::max(widest, size_of(signature.dtypes[i]));
  }
  return kPackBytes / static_cast<int>(widest);
}

std::array<std::size_t, kMaxOperands> stage_owners(const Signature& signature) {
  const Program& program = *signature.program;
  std::array<std::size_t, kMaxOperands> owners{};
  std::iota(owners.begin(), owners.end(), 0);
  std::bitset<kMaxOperands> taken;
  for (std::size_t output = program.inputs.size(); output < program.operand_count(); ++output) {
    if (program.is_per_row(output)) continue;
    for (std::size_t input = 0; input < program.inputs.size(); ++input) {
      if (!taken[input] && !program.is_per_row(input) &&
          signature.dtypes[input] == signature.dtypes[output]) {
        taken[input] = true;
        owners[output] = input;
        break;
      }
    }
  }
  return owners;
}

bool owns_stage(const Signature& signature, std::size_t operand) {
  return !signature.program->is_per_row(operand) && stage_owners(signature)[operand] == operand;
}

int register_bytes(const Signature& signature) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < signature.program->inputs.size(); ++i) {
    if (!signature.program->is_per_row(i))
      bytes += std::max<std::size_t>(size_of(signature.dtypes[i]), 4);
  }
  return static_cast<int>(bytes);
}

int column_bytes(const Signature& signature) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < signature.program->operand_count(); ++i) {
    if (owns_stage(signature, i)) bytes += size_of(signature.dtypes[i]);
  }
  return static_cast<int>(bytes);
}

}  // namespace rowjit
