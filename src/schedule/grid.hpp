// The sizes of a plan's launches and of its workspace, for one problem.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/problem.hpp"
#include "schedule/plan.hpp"

namespace rowjit {

// Where the parts of the sums across rows lie. Kernels get it as it is; see templates/row_sums.cuh.
struct SumSpace {
  std::byte* data = nullptr;
  std::uint32_t row_tiles = 0;
  std::uint32_t parts = 0;
  std::uint32_t columns_per_block = 0;  // In the step that totals them.
};

// The same for early sums; see templates/early_sums.cuh.
struct EarlySpace {
  std::byte* data = nullptr;
  std::uint32_t parts = 0;
};

// See templates/relay.cuh.
struct RelaySpace {
  std::byte* counters = nullptr;
  std::uint32_t lag = 0;
};

class Grid {
 public:
  // `resident_blocks` is how many blocks of the plan's output step the GPU runs at once. The
  // workspace grows with it. Refuses a problem that is too large for one launch.
  Grid(const Plan& plan, const Problem& problem, int resident_blocks);

  // A step with none is not launched.
  [[nodiscard]] std::uint32_t blocks(const Step& step) const;

  [[nodiscard]] std::size_t workspace_bytes() const {
    return slot_bytes_ + sum_bytes_ + early_bytes_ + counter_bytes_;
  }
  [[nodiscard]] SumSpace sum_space(std::byte* workspace) const;
  [[nodiscard]] EarlySpace early_space(std::byte* workspace) const;
  [[nodiscard]] RelaySpace relay_space(std::byte* workspace) const;

 private:
  void lay_out_relay(const Problem& problem);
  void lay_out_sums(const Problem& problem, int resident_blocks);

  const Plan& plan_;
  std::int64_t rows_;
  std::int64_t row_tiles_ = 0;
  std::int64_t chunks_;  // The blocks along one row.
  std::size_t slot_bytes_ = 0;

  std::int64_t groups_ = 0;  // Of `chunks_` blocks each, which share out the row tiles.
  std::int64_t parts_ = 0;
  std::int64_t total_columns_ = 1;
  std::int64_t total_blocks_ = 1;
  std::size_t sum_bytes_ = 0;

  std::int64_t early_parts_ = 0;
  std::size_t early_bytes_ = 0;

  std::int64_t lag_ = 0;
  std::int64_t relay_blocks_ = 0;
  std::size_t counter_bytes_ = 0;
};

}  // namespace rowjit
