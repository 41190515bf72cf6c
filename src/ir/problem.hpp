// A checked call: a program, and its operands seen as rows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/program.hpp"
#include "rowjit/op.hpp"

namespace rowjit {

// A program with its dtypes: what a family of kernels is compiled for.
struct Signature {
  const Program* program = nullptr;
  std::array<DType, kMaxOperands> dtypes{};  // By operand.
  DType compute = DType::f32;
};

struct Problem {
  Signature signature;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::array<std::byte*, kMaxOperands> data{};
  std::array<double, kMaxSettings> params{};

  [[nodiscard]] const Program& program() const { return *signature.program; }

  // How many elements of an operand belong to one row, and the bytes that they take.
  [[nodiscard]] std::int64_t row_length(std::size_t operand) const {
    return program().is_per_row(operand) ? 1 : width;
  }
  [[nodiscard]] std::size_t row_bytes(std::size_t operand) const {
    return static_cast<std::size_t>(row_length(operand)) * size_of(signature.dtypes[operand]);
  }
  [[nodiscard]] std::size_t bytes(std::size_t operand) const {
    return static_cast<std::size_t>(rows) * row_bytes(operand);
  }

  [[nodiscard]] bool has_nothing_to_write() const {
    for (std::size_t i = program().inputs.size(); i < program().operand_count(); ++i) {
      if (bytes(i) > 0) return false;
    }
    return true;
  }
};

}  // namespace rowjit
