// How a bucket's kernel spreads its rows over the GPU: plain, comparable data.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace rowjit {

inline constexpr int kWarpLanes = 32;

inline constexpr int kUsualRounds = 4;

// Who holds a row.
enum class Strategy : std::uint8_t {
  warp,     // 1 to 32 lanes, with several rows to a block.
  block,    // The warps of one block.
  cluster,  // 2 to 16 blocks of a cluster, which may hold the neighbouring rows too.
  split,    // No one: blocks take chunks, and partial results meet in a workspace.
  relay,  // The same in one launch, where each pass follows the last closely enough for the cache.
  columns,  // Some threads of a block, whose neighbours hold the neighbouring rows.
  stream,   // No one: a block or a cluster loops along it, once for each pass.
  flat,     // No one, as no element depends on another: groups of lanes take pieces of it.
  chain,    // No one: blocks take chunks of a scan, and each waits for the totals of those before.
};

// How elements reach their threads.
enum class Access : std::uint8_t {
  direct,   // Whole packs, straight into registers. For aligned rows.
  staged,   // Whole packs into shared memory, then one element at a time.
  scalar,   // One element at a time, at any stride.
  shifted,  // Whole packs wherever they are aligned. Only a flat tile can be shifted to them.
};

// When a thread loads those inputs that rows may share.
enum class Loads : std::uint8_t {
  usual,  // One with a value a column as it is needed, and any other at the start.
  early,  // All at the start, which saves a wait and costs registers.
  late,  // Also those with a value for each element as they are needed, if no reduction takes them.
};

inline constexpr std::array<std::string_view, 9> kStrategyNames{
    "warp", "block", "cluster", "split", "relay", "columns", "stream", "flat", "chain"};
inline constexpr std::array<std::string_view, 4> kAccessNames{"direct", "staged", "scalar",
                                                              "shifted"};
inline constexpr std::array<std::string_view, 3> kLoadsNames{"usual", "early", "late"};

inline std::string_view name_of(Strategy strategy) {
  return kStrategyNames.at(static_cast<std::size_t>(strategy));
}
inline std::string_view name_of(Access access) {
  return kAccessNames.at(static_cast<std::size_t>(access));
}

struct Schedule {
  Strategy strategy = Strategy::warp;
  Access access = Access::direct;
  int threads_per_row = 1;  // Within one block.
  int rows_per_block = 1;
  int row_turns = 1;  // The block stages this many times as many rows, and takes them in turns.
  int cluster_blocks = 1;
  int pack = 1;   // Neighbouring columns that a thread takes on one trip.
  int trips = 1;  // Of each unrolled loop along the row.

  // Values that a later pass needs stay in registers, and are not recomputed. Those that a stream
  // searches stay in shared memory.
  bool keep = false;
  bool dependent_launch = false;

  // Neighbouring threads take neighbouring rows, and not neighbouring columns.
  bool across_rows = false;

  // A branch after direct loads keeps the assembler from putting one off until another has arrived.
  bool branch_after_loads = false;

  // While a block that takes tile after tile works on one, the next comes into the L2 cache.
  bool prefetch = false;

  // Each block leaves a part of every sum across rows, so it takes at least this many tiles.
  int fewest_rounds = kUsualRounds;

  Loads loads = Loads::usual;

  [[nodiscard]] int threads() const { return threads_per_row * rows_per_block; }
  [[nodiscard]] int elements_per_thread() const { return pack * trips; }
  [[nodiscard]] int columns_per_block() const { return threads_per_row * elements_per_thread(); }

  [[nodiscard]] bool takes_chunks() const {
    return strategy == Strategy::split || strategy == Strategy::relay ||
           strategy == Strategy::chain;
  }

  [[nodiscard]] bool holds_whole_rows() const {
    return !takes_chunks() && strategy != Strategy::stream && strategy != Strategy::flat;
  }

  [[nodiscard]] bool moves_packs() const {
    return access == Access::direct || access == Access::shifted;
  }

  // Whether the threads of a row need shared memory to combine their results.
  [[nodiscard]] bool exchanges() const {
    return strategy != Strategy::warp && strategy != Strategy::flat &&
           (strategy != Strategy::columns || threads_per_row > 1);
  }

  auto operator<=>(const Schedule&) const = default;  // NOLINT(modernize-use-nullptr)
};

// "block, direct, 128 threads x 4 trips x 8 columns"
std::string to_string(const Schedule& schedule);

}  // namespace rowjit
