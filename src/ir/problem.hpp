// A checked call: a program, and its operands seen as rows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ir/program.hpp"
#include "rowjit/op.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {

// A program with its dtypes: what a family of kernels is compiled for.
struct Signature {
  const Program* program = nullptr;
  std::array<DType, kMaxOperands> dtypes{};  // By operand.
  DType compute = DType::f32;

  bool operator==(const Signature& other) const {
    return program->digest == other.program->digest && dtypes == other.dtypes;
  }
};

// A single row has an axis too, beside all the reduced ones.
inline constexpr std::size_t kMaxRowAxes = kMaxRank;

// Where an operand's elements lie, in elements. Kernels get these as they are.
struct Strides {
  std::int64_t column;
  std::array<std::int64_t, kMaxRowAxes> rows;

  bool operator==(const Strides&) const = default;
};

// 2^64 over the number, rounded up, so that no kernel need divide by it. It must be at least 2.
inline std::uint64_t reciprocal_of(std::int64_t number) {
  return ~std::uint64_t{0} / static_cast<std::uint64_t>(number) + 1;
}

// How a kernel finds a row's place along up to three axes. The loop that serves any number of them
// takes half a microsecond before a thread's first load.
struct RowDivisors {
  std::array<std::uint64_t, 2> reciprocals{};  // Of the sizes, or 0 from the last axis on.
  std::array<std::uint32_t, 2> sizes{};
  std::uint32_t axes = 0;  // It is 0 if the kernel must loop.
};

// The axes that are not reduced, merged where the strides allow. Rows are numbered with the first
// of these running fastest. Several reduced axes are merged too. If more than one is left, the
// innermost has the `column` strides, and the others follow those of the rows.
struct RowAxes {
  static constexpr std::int64_t kWidestForReciprocal = std::int64_t{1} << 31;
  static constexpr std::int64_t kShortestLongRun = 1024;

  std::int64_t height = 1;  // The value of `height`.
  std::int64_t count = 1;
  std::int64_t outer_column_axes = 0;
  std::int64_t inner_width = 0;        // If there are any.
  std::uint64_t inner_reciprocal = 0;  // Of that.
  std::array<std::int64_t, kMaxRowAxes> sizes{1};

  // The values of these leaves, if the program uses them, are offsets under such strides.
  Strides row{};
  Strides element_index{};
  Strides row_index{};

  // Whether a tile of rows side by side would do well to span both axes.
  [[nodiscard]] bool has_short_runs() const { return count == 2 && sizes[0] < kShortestLongRun; }

  [[nodiscard]] std::int64_t offset_of(std::int64_t number, const Strides& strides) const {
    return offset_along(0, count, number, strides);
  }

  [[nodiscard]] std::int64_t offset_of_column(std::int64_t column, const Strides& strides) const {
    if (outer_column_axes == 0) return column * strides.column;
    return column % inner_width * strides.column +
           offset_along(count, count + outer_column_axes, column / inner_width, strides);
  }

  [[nodiscard]] std::int64_t offset_along(std::int64_t axis, std::int64_t end, std::int64_t index,
                                          const Strides& strides) const {
    std::int64_t offset = 0;
    for (; axis < end && index > 0; index /= sizes[axis++])
      offset += index % sizes[axis] * strides.rows[axis];
    return offset;
  }
};

// The first axis of a table. Kernels get this as it is.
struct Table {
  std::int64_t entries;
  std::int64_t stride;
};

struct Problem {
  Signature signature;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::int64_t rest = 0;  // The columns after each leading range.
  RowAxes axes;
  std::array<Strides, kMaxOperands> strides;  // Set only for the operands that there are.
  std::array<Table, kMaxOperands> tables;     // Only for those that are tables.
  std::array<std::byte*, kMaxOperands> data{};
  std::array<Number, kMaxSettings> params{};

  [[nodiscard]] const Program& program() const { return *signature.program; }

  [[nodiscard]] std::int64_t count_of(Picks picks) const {
    return picks.param() ? params[*picks.param()].integer() : picks.count();
  }

  // The largest k of its top_k.
  [[nodiscard]] std::int64_t least_width() const;

  // The entries of the first table that this input is the index of, if there is one.
  [[nodiscard]] std::optional<std::int64_t> entries_chosen_by(std::size_t input) const;

  // How many elements of an operand belong to one row.
  [[nodiscard]] std::int64_t row_length(std::size_t operand) const {
    if (program().extent(operand) == Extent::pick) return count_of(program().picks_of(operand));
    if (program().extent(operand) == Extent::group)
      return ceil_div<std::int64_t>(width, program().columns_per_value(operand));
    return has_columns(program().extent(operand)) ? width : 1;
  }

  // Here and in address_of(), the rows of a table are its entries.
  [[nodiscard]] std::int64_t row_count(std::size_t operand) const {
    if (program().is_table(operand)) return tables[operand].entries;
    return has_rows(program().extent(operand)) ? rows : 1;
  }

  // Of an operand with a value for each group or pick, `column` counts those.
  [[nodiscard]] std::byte* address_of(std::size_t operand, std::int64_t row,
                                      std::int64_t column) const {
    const std::int64_t offset =
        (program().is_table(operand) ? row * tables[operand].stride
                                     : axes.offset_of(row, strides[operand])) +
        (has_own_axis(program().extent(operand)) ? column * strides[operand].column
                                                 : axes.offset_of_column(column, strides[operand]));
    return data[operand] + offset * static_cast<std::int64_t>(size_of(signature.dtypes[operand]));
  }

  [[nodiscard]] std::int64_t rest_length(std::size_t operand) const {
    return rest > 0 && program().part(operand).has_rest() ? rest : 0;
  }

  [[nodiscard]] std::byte* address_in_rest(std::size_t operand, std::int64_t row,
                                           std::int64_t column) const;

  // Whether each of its elements directly follows that of the operand before it. A kernel may then
  // move both together.
  [[nodiscard]] bool completes_pairs(std::size_t operand) const {
    return operand < program().operand_count() && program().is_paired(operand) &&
           program().part(operand).index == 1 && strides[operand].column == 2;
  }

  // Rows that follow each other, and that every broadcast sum adds up, make a set. The axes that
  // tell the sets apart are the last ones.
  [[nodiscard]] std::int64_t sets() const;

  [[nodiscard]] bool is_empty(std::size_t operand) const {
    return (row_count(operand) == 0 || row_length(operand) + rest_length(operand) == 0) &&
           !program().is_broadcast_sum(operand);
  }

  // Of an operand's distinct elements, with those of its rest.
  [[nodiscard]] std::vector<std::byte*> addresses(std::size_t operand) const;

  // The size of those.
  [[nodiscard]] std::size_t bytes(std::size_t operand) const;

  // From an operand's lowest element to the end of its highest: the offset of the first byte from
  // its data, and how many there are. The first of a pair also spans a second that completes it.
  [[nodiscard]] std::pair<std::int64_t, std::size_t> span(std::size_t operand) const;

  [[nodiscard]] bool has_nothing_to_write() const {
    for (std::size_t i = program().inputs.size(); i < program().operand_count(); ++i) {
      if (!is_empty(i)) return false;
    }
    return true;
  }
};

}  // namespace rowjit
