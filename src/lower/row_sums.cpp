#include "lower/row_sums.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "schedule/operands.hpp"

namespace rowjit {
namespace {

// Each part of a sum has room for a multiple of this many values.
constexpr std::int64_t kPartMultiple = 8;

// Enough to occupy a GPU. The other threads of these blocks share out the parts.
constexpr std::int64_t kTotalBlocks = 128;
constexpr int kTotalThreads = 256;
constexpr std::int64_t kMostTotalColumns = 64;

// These blocks take one element of a broadcast output after another.
constexpr std::int64_t kMostBroadcastBlocks = 256;
constexpr int kBroadcastThreads = 1024;
constexpr std::size_t kBroadcastSharedBytes = 9 * kKiB;  // See BroadcastTotal::Shared.

constexpr int kEarlyThreads = 1024;

// Up to this many rows, one block makes the early sums sooner than two launches would.
constexpr std::int64_t kRowsPerEarlyPart = 8192;

Launch summing_launch(std::string suffix, const Size& blocks, int threads, Body body) {
  return {.suffix = std::move(suffix),
          .blocks = blocks.id(),
          .threads = threads,
          .shared_bytes = kTotalThreads / kWarpLanes * kMostTotalColumns * sizeof(std::uint64_t),
          .body = std::move(body)};
}

std::int64_t columns_per_total_block(const Bucket& bucket) {
  const auto share = std::bit_floor(static_cast<std::uint64_t>(bucket.last_width / kTotalBlocks));
  return std::clamp(static_cast<std::int64_t>(share), kPartMultiple, kMostTotalColumns);
}

// The shared memory through which a block leaves its sums; see ThreadSums::Batch.
std::size_t batch_bytes(const Draft& draft) {
  constexpr int kBatch = 8;
  constexpr int kPadding = 4;
  const Schedule& schedule = draft.schedule;
  const int rows_in_warp = schedule.across_rows
                               ? std::min(schedule.rows_per_block, kWarpLanes)
                               : std::max(kWarpLanes / schedule.threads_per_row, 1);
  const int teams = schedule.rows_per_block / rows_in_warp;
  std::size_t bytes = 0;
  for (const NodeId id : draft.program.row_sums) {
    const int shared_by = columns_per_sum(draft.program[id], schedule);
    const int count =
        varies_along_row(draft.program[id].level) ? schedule.elements_per_thread() / shared_by : 1;
    if (teams == 1 && (count == 1 || schedule.pack == shared_by)) continue;
    bytes = std::max(bytes, value_bytes(draft.signature, id) * teams * std::min(count, kBatch) *
                                (schedule.threads_per_row + kPadding));
  }
  return bytes;
}

// Each group of blocks leaves a part of every sum.
void add_sum_space(Draft& draft, const Size& tiles, const Size& parts) {
  std::int64_t single_bytes = 0;
  std::int64_t column_bytes = 0;
  std::int64_t pack_bytes = 0;
  std::int64_t padding = kPackBytes;
  for (const NodeId id : draft.program.row_sums) {
    const auto bytes = static_cast<std::int64_t>(value_bytes(draft.signature, id));
    if (!varies_along_row(draft.program[id].level)) {
      single_bytes += RowSums::kSinglePitch * bytes;
    } else if (columns_per_sum(draft.program[id], draft.schedule) == 1) {
      column_bytes += bytes;
    } else {
      pack_bytes += bytes;
      padding += kPackBytes;
    }
  }
  const bool has_pitch = column_bytes + pack_bytes > 0;
  const Size pitch =
      has_pitch ? (draft.width().divided_up(kPartMultiple) * kPartMultiple).named("sum_pitch")
                : parts.constant(0);
  Size part_bytes =
      column_bytes > 0 ? pitch * column_bytes + single_bytes : pitch.constant(single_bytes);
  if (pack_bytes > 0) part_bytes = pitch / draft.schedule.pack * pack_bytes + part_bytes;
  draft.add_workspace("SumSpace",
                      {"sums", (parts * part_bytes + padding).id(), {tiles.id(), parts.id()}});
  if (has_pitch)
    draft.module.arguments.push_back({Argument::Source::size, pitch.id(), "i64 sum_pitch"});
}

// How many groups take the tiles of one set in rounds.
Size groups_of_set(Draft& draft, const Size& tiles, const Size& resident) {
  constexpr std::int64_t kEnough = 8;
  constexpr std::int64_t kWaves = 4;
  constexpr std::int64_t kRoundsInWaves = 16;
  const Size most = tiles.divided_up(draft.schedule.fewest_rounds);
  if (!draft.program.has_broadcast_sums) return most.at_most(resident);
  // With fewer groups a set, one wave could leave much of the GPU idle.
  const Size sets = draft.size(SizeRule::Op::sets);
  const Size in_one_wave = (resident / sets).at_least(1);
  const Size are_few = (sets.constant(kEnough - 1) / in_one_wave).at_most(1);
  const Size in_waves = (resident * kWaves / sets).at_most(tiles / kRoundsInWaves);
  return most.at_most(in_one_wave).at_least(in_waves * are_few);
}

bool is_plain_total(const Program& program, const Output& output) {
  return !has_rows(output.extent) && !program[output.node].is_broadcast_sum();
}

// The input nodes that the totals take, other than through a sum across rows or a look-up.
std::set<NodeId> inputs_of_totals(const Program& program) {
  std::set<NodeId> needed;
  for (const Output& output : program.outputs) {
    if (is_plain_total(program, output)) needed.insert(output.node);
  }
  for (NodeId id = program.size(); id-- > 0;) {
    if (!needed.contains(id) || program[id].kind == Kind::input) continue;
    needed.erase(id);
    if (program[id].is_row_sum()) continue;
    for (const NodeId operand :
         program[id].operands().subspan(program[id].kind == Kind::look_up ? 1 : 0))
      needed.insert(operand);
  }
  return needed;
}

void add_total_launch(Draft& draft) {
  const Program& program = draft.program;
  const std::int64_t columns = columns_per_total_block(draft.bucket);
  Body body{PlaceTile{fmt::format("const TotalTile<{}> tile(width, sums);", columns),
                      "neighbouring columns of the sums", false}};
  body += draft.start();
  for (const NodeId id : inputs_of_totals(program))
    body.emplace_back(Load{.operand = program[id].index(), .is_one_column = true});
  Pass stores;
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    if (const Output& output = program.outputs[i]; is_plain_total(program, output))
      stores.terms.push_back({Term::Use::store, output.node, program.inputs.size() + i});
  }
  if (stores.terms.empty()) return;
  body += {Heading{}, RowSums{RowSums::Action::total}, std::move(stores)};
  const Size blocks = program.has_output(Extent::column)
                          ? draft.width().divided_up(columns).at_least(1)
                          : draft.width().constant(1);
  draft.module.launches.push_back(summing_launch("_total", blocks, kTotalThreads, std::move(body)));
  draft.add_template("totals");
}

void add_broadcast_launch(Draft& draft) {
  const Size sets = draft.size(SizeRule::Op::sets);
  const Size blocks =
      (sets * draft.width().at_least(1)).divided_up(kPartMultiple).at_most(kMostBroadcastBlocks);
  Body body = draft.wait();
  body.emplace_back(RowSums{RowSums::Action::store_broadcast});
  draft.module.launches.push_back({.suffix = "_broadcast",
                                   .blocks = blocks.id(),
                                   .threads = kBroadcastThreads,
                                   .shared_bytes = kBroadcastSharedBytes,
                                   .body = std::move(body)});
  draft.module.arguments.push_back({Argument::Source::size, sets.id(), "i64 sets"});
  draft.add_template("broadcast_sums");
}

}  // namespace

std::string tile_in_rounds(const Draft& draft, const std::string& tile) {
  return draft.program.has_broadcast_sums ? fmt::format("set.place({})", tile) : tile;
}

std::string block_in_rounds(const Schedule& schedule) {
  return schedule.across_rows && schedule.takes_chunks()
             ? "rounds.block_of(at, tiles_side_by_side<Schedule>(run))"
             : "rounds.block_of(at)";
}

void add_output_work(Draft& draft, const OutputLaunch& output, TileWork work, Launch& launch) {
  work.writes_outputs = true;
  launch.is_persistent = takes_rounds(draft, output);
  if (!launch.is_persistent) {
    work.before_loads += draft.start();
    return add_output_body(draft, output, draft.work_on(std::move(work)), launch);
  }
  Body body = draft.start();
  const bool has_sets = draft.program.has_broadcast_sums;
  body.emplace_back(Heading{});
  if (has_sets) body.emplace_back(TemplateCall{"const RowSet set(rounds, rows, sets);"});
  body.emplace_back(
      Begin{fmt::format("for (u32 at = {0}.group(); at < sums.row_tiles; at += {0}.groups())",
                        has_sets ? "set" : "rounds"),
            "for each of the block's tiles of rows"});
  body += draft.work_on(std::move(work));
  if (draft.module.shared_bytes > 0)
    body.emplace_back(
        TemplateCall{"sync_block();  // The next round uses the same shared memory."});
  body += output.after_round;
  body.emplace_back(End{});
  add_output_body(draft, output, std::move(body), launch);
}

void add_output_body(Draft& draft, const OutputLaunch& output, Body body, Launch& launch) {
  Size tiles = draft.row_tiles();
  Size groups = tiles;  // Of the blocks that hold a row between them.
  draft.module.counts.push_back((groups * output.chunks).id());
  if (launch.is_persistent) {
    const Size resident = (draft.size(SizeRule::Op::resident_blocks) / output.chunks).at_least(1);
    const Size sets =
        draft.program.has_broadcast_sums ? draft.size(SizeRule::Op::sets) : tiles.constant(1);
    tiles = draft.tiles_of(draft.rows() / sets);
    groups = (groups_of_set(draft, tiles, resident) * sets).named("groups");
  }
  launch.blocks = (groups * output.chunks).id();
  if (!draft.program.has_totals()) {
    launch.body += std::move(body);
    return;
  }
  launch.body += {TemplateCall{fmt::format("const Rounds rounds{{{}, {}}};", output.chunks_code,
                                           output.chunk_length_code)},
                  RowSums{RowSums::Action::begin}};
  launch.body += std::move(body);
  launch.body += {Heading{}, RowSums{RowSums::Action::leave}};
  launch.shared_bytes = std::max(launch.shared_bytes, batch_bytes(draft));
  add_sum_space(draft, tiles, groups);
}

void add_total_launches(Draft& draft) {
  add_total_launch(draft);
  if (draft.program.has_broadcast_sums) add_broadcast_launch(draft);
}

void add_early_launches(Draft& draft) {
  const std::vector<NodeId>& sums = draft.program.early_sums;
  const Size parts = draft.rows()
                         .divided_up(kRowsPerEarlyPart)
                         .at_least(1)
                         .at_most(kEarlyThreads)
                         .named("early_parts");
  const auto part_bytes = static_cast<std::int64_t>(sums.size() * sizeof(std::uint64_t));
  draft.add_workspace("EarlySpace", {"early", (parts * part_bytes).id(), {parts.id()}});
  draft.add_template("early_sums");

  Pass additions;
  for (const NodeId id : sums) additions.terms.push_back({Term::Use::add_early, id});
  Body first = draft.wait();
  first += {EarlySums{EarlySums::Action::begin}, TemplateCall{"#pragma unroll 8"},
            Begin{"for (i64 at = block_index(); at * kEarlyThreads < rows; at += block_count())",
                  "for each of the block's runs of rows"},
            PlaceTile{"const auto tile = tile_of_early_rows(rows, at);", "a row for each thread"}};
  first += draft.load_row_inputs();
  first += {std::move(additions), End{}, EarlySums{EarlySums::Action::leave}};
  Body second = draft.wait();
  second.emplace_back(EarlySums{EarlySums::Action::total});

  std::vector<Launch>& launches = draft.module.launches;
  launches.insert(
      launches.begin(),
      {summing_launch("_early", parts, kEarlyThreads, std::move(first)),
       summing_launch("_early_total", (parts - 1).at_most(1), kEarlyThreads, std::move(second))});
}

}  // namespace rowjit
