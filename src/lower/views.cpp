#include "lower/views.hpp"

#include <algorithm>

#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

View::Addresses addresses_in(const Bucket& bucket) {
  if (bucket.is_dense) return View::Addresses::dense;
  if (bucket.layout == Layout::scattered)
    return bucket.arrangement == Arrangement::any ? View::Addresses::scattered
                                                  : View::Addresses::two_axes;
  return bucket.layout <= Layout::contiguous ? View::Addresses::contiguous
                                             : View::Addresses::strided;
}

View::Staging staging_in(const Bucket& bucket, const Schedule& schedule) {
  using enum View::Staging;
  if (schedule.across_rows && bucket.arrangement == Arrangement::groups) return groups;
  if (schedule.across_rows && bucket.most_side_by_side()) return interleaved;
  if (schedule.across_rows) return bucket.layout == Layout::aligned_columns ? columns : box;
  const bool is_one_run =
      schedule.rows_per_block == 1 || (bucket.is_dense && schedule.holds_whole_rows());
  return is_one_run ? one_run : each_row;
}

bool has_unit_stride(const Program& program, std::size_t operand, const Bucket& bucket) {
  if (bucket.is_dense) return true;
  if (program.is_paired(operand)) return false;
  if (has_own_axis(program.extent(operand))) return false;
  if (program.is_tiled(operand)) return bucket.layout <= Layout::contiguous;
  return operand < program.inputs.size() &&
         (bucket.layout == Layout::aligned || is_columns(bucket.layout));
}

}  // namespace

std::vector<View> plan_views(const Signature& signature, const Bucket& bucket,
                             const Schedule& schedule) {
  const Program& program = *signature.program;
  const auto owners = stage_owners(signature);
  std::vector<View> views;
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    View view{signature.dtypes[i], program.extent(i), addresses_in(bucket),
              schedule.access,     owners[i],         staging_in(bucket, schedule)};
    view.has_unit_stride = has_unit_stride(program, i, bucket);
    view.group = program.columns_per_value(i);
    view.picks = program.picks_of(i);
    if (program.is_paired(i) && view.access == Access::direct && !view.is_spaced())
      view.place_in_pair = program.part(i).index;
    if (view.extent == Extent::column) {
      view.is_read_at_use = schedule.loads != Loads::early && schedule.access != Access::shifted;
    } else {
      view.is_read_at_use = schedule.loads == Loads::late && can_load_late(program, i);
    }
    if (view.access == Access::staged && (view.extent == Extent::column || view.is_read_at_use))
      view.access = Access::scalar;
    view.is_prefetched = view.is_read_at_use && view.extent == Extent::element &&
                         view.access == Access::direct && !view.is_spaced();
    views.push_back(view);
  }
  return views;
}

std::vector<std::string> templates_of(const View& view) {
  if (!has_columns(view.extent) || has_own_axis(view.extent)) return {};
  if (view.place_in_pair) return {"pairs"};
  if (view.is_spaced()) return {"column_inputs", "spaced"};
  if (view.is_read_at_use) return {"column_inputs"};
  std::vector<std::string> names;
  if (view.extent == Extent::column) names.emplace_back("column_inputs");
  constexpr std::array<std::string_view, 6> kByStaging{"staged", "staged",      "columns",
                                                       "box",    "interleaved", "groups"};
  names.emplace_back(view.access == Access::staged ? kByStaging.at(std::size_t(view.staging))
                                                   : name_of(view.access));
  return names;
}

std::size_t stage_bytes(const View& view, const Schedule& schedule) {
  constexpr std::size_t kPack = kPackBytes;
  const std::size_t size = size_of(view.dtype);
  const std::size_t columns = schedule.columns_per_block();
  const std::size_t rows = std::size_t(schedule.rows_per_block) * schedule.row_turns;
  const std::size_t row_bytes = round_up(columns * size, kPack);
  std::size_t bytes = rows * columns * size + kLineBytes;
  if (view.staging == View::Staging::each_row) bytes = rows * ((row_bytes + kPack) | kPack);
  if (view.staging == View::Staging::box) bytes = rows * columns * size + row_bytes;
  if (view.staging == View::Staging::interleaved) bytes += schedule.threads() * size;
  if (view.staging == View::Staging::groups)
    bytes = rows * (columns + 2 * std::size_t{kMostChannelsInGroup}) * size;
  return round_up(bytes, kLineBytes);
}

bool can_have_seams(const Program& program, const Bucket& bucket, const Schedule& schedule) {
  // A tile must stay within one set of a broadcast sum.
  return schedule.across_rows && staging_in(bucket, schedule) <= View::Staging::box &&
         !program.has_broadcast_sums;
}

bool can_load_late(const Program& program, std::size_t input) {
  if (input >= program.inputs.size() || !program.is_tiled(input) || input == program.leader ||
      program.is_table(input) || program.is_paired(input))
    return false;
  const auto takes_it = [&](NodeId id) {
    return takes_elements_of(program.nodes, id, [&](const Node& node) {
      return node.kind == Kind::input && node.index() == input;
    });
  };
  return std::ranges::none_of(program.nodes, [&](const Node& node) {
    return node.mixes_columns() && std::ranges::any_of(node.operands(), takes_it);
  });
}

}  // namespace rowjit
