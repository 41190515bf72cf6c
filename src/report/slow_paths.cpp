#include "report/slow_paths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "choose/code_size.hpp"
#include "schedule/column_groups.hpp"
#include "schedule/operands.hpp"
#include "support/text.hpp"

namespace rowjit::report {
namespace {

using Finding = std::optional<SlowPath>;

// The dense call of a long program may move single elements too, but not for its layout.
Finding single_elements(const Signature& signature, const Module& module) {
  const Program& program = *signature.program;
  const Bucket& bucket = module.bucket;
  if (module.schedule.access != Access::scalar || bucket.has_rows_side_by_side())
    return std::nullopt;
  if (bucket.layout == Layout::scattered) {
    return SlowPath{
        "the reduced axes do not merge into one, so elements move one at a time",
        "lay the tensors out with the reduced axes next to each other, and last in memory"};
  }
  if (bucket.layout == Layout::strided && !program.has_pairs) {
    return SlowPath{
        "the columns of a row are not next to each other, so elements move one at a time",
        "give every operand a stride of 1 along the axis, and declare an input that is the same "
        "along the row as 'per row'"};
  }
  if (bucket.layout == Layout::aligned || !(program.has_tables || program.has_pairs))
    return std::nullopt;
  return SlowPath{fmt::format("with {}, rows that are not aligned move one element at a time",
                              program.has_tables ? "a table" : "pairs"),
                  "make the width, the strides and the addresses multiples of 16 bytes"};
}

Finding groups_in_memory(const Signature& signature, const Module& module) {
  const Program& program = *signature.program;
  for (const NodeId id : program.group_reductions) {
    if (stays_in_warp(program[id].group, module.schedule)) continue;
    return SlowPath{
        fmt::format("groups of {} columns are reduced through the workspace, which takes more "
                    "launches and reads the inputs again",
                    program[id].group),
        "take a size that a warp can hold: a number up to 32 times a power of two up to 32, such "
        "as 128"};
  }
  return std::nullopt;
}

Finding picks_in_memory(const Signature& signature, const Module& module) {
  if (!signature.program->has_picks || module.schedule.strategy != Strategy::split)
    return std::nullopt;
  return SlowPath{"the values to pick from are first written to the workspace",
                  "compute them with no scan, scatter or reduction over groups, or in a call of "
                  "their own"};
}

// A relay finds its rows in the L2 cache again.
Finding repeated_reads(const Signature& signature, const Module& module) {
  const Program& program = *signature.program;
  const auto reads =
      std::ranges::count_if(module.phases, &Phase::reduces) + (program.stores_along_rows() ? 1 : 0);
  if (module.schedule.strategy != Strategy::split || reads < 2 || module.bucket.has_end() ||
      module.bucket.volume != Volume::streaming)
    return std::nullopt;
  return SlowPath{
      fmt::format("rows from {} columns on do not stay on chip, so they are read {} times",
                  module.bucket.first_width, reads),
      module.bucket.has_rows_side_by_side()
          ? "lay the tensors out with the reduced axis last"
          : "use a narrower dtype, or fewer reductions that wait for each other"};
}

Finding long_program(const Signature& signature, const Module& module) {
  if (!is_long(*signature.program) ||
      module.schedule.elements_per_thread() >= pack_length(signature))
    return std::nullopt;
  return SlowPath{
      "the program is so long that each thread takes only a few elements, to keep the compile "
      "short",
      "cut it into several shorter programs"};
}

// A call that is all f64 has asked for that.
Finding widened(const Signature& signature, const Module& /*module*/) {
  const Program& program = *signature.program;
  if (signature.compute != DType::f64 || signature.dtypes[program.leader] == DType::f64)
    return std::nullopt;
  const auto first = std::ranges::find(signature.dtypes, DType::f64) - signature.dtypes.begin();
  return SlowPath{fmt::format("{} is f64, so the whole program computes in f64",
                              quote(program.operand_name(first))),
                  "make it f32, unless you need that precision"};
}

Finding invariant(const Signature& /*signature*/, const Module& module) {
  if (!module.bucket.ordered_as || module.bucket.layout <= Layout::contiguous) return std::nullopt;
  return SlowPath{"batch invariance makes these rows add up in the order of contiguous ones",
                  "lay the tensors out with the reduced axis last, or turn the option off"};
}

}  // namespace

std::vector<SlowPath> slow_paths_of(const Signature& signature, const Module& module) {
  std::vector<SlowPath> found;
  for (const auto find : {single_elements, groups_in_memory, picks_in_memory, repeated_reads,
                          long_program, widened, invariant}) {
    if (const Finding finding = find(signature, module)) found.push_back(*finding);
  }
  return found;
}

}  // namespace rowjit::report
