#include "choose/flags.hpp"

#include <algorithm>

#include "choose/loads.hpp"
#include "lower/lower.hpp"
#include "lower/views.hpp"

namespace rowjit {
namespace {

bool has_late_input(const Program& program) {
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    if (can_load_late(program, i)) return true;
  }
  return false;
}

bool has_values_to_keep(const Signature& signature, Strategy strategy) {
  return lower(signature, {}, {.strategy = strategy, .keep = true}).demands.kept_values > 0;
}

}  // namespace

Schedule shape_of(Schedule schedule) {
  schedule.keep = schedule.dependent_launch = false;
  schedule.branch_after_loads = schedule.prefetch = false;
  schedule.fewest_rounds = kUsualRounds;
  schedule.loads = Loads::usual;
  return schedule;
}

Flags::Flags(const Signature& signature, const Bucket& bucket, const Target& target)
    : signature_(signature),
      bucket_(bucket),
      target_(target),
      can_keep_in_warp_(has_values_to_keep(signature, Strategy::warp)),
      can_keep_in_block_(has_values_to_keep(signature, Strategy::block)) {}

std::vector<Schedule> Flags::settings_of(const Schedule& shape) const {
  std::vector<Schedule> found{shape};
  const auto offer = [&]<class Value>(Value Schedule::*field, const std::vector<Value>& others) {
    for (std::size_t i = 0, end = found.size(); i < end; ++i) {
      for (const Value other : others) found.emplace_back(Schedule(found[i])).*field = other;
    }
  };
  const auto vary = [&](bool Schedule::*flag, bool matters) {
    if (matters) offer(flag, {true});
  };
  found.back().branch_after_loads =
      with_usual_loads(shape, signature_, bucket_).branch_after_loads && !has_several_loads(shape);
  vary(&Schedule::dependent_launch, target_.dependent_launch);
  vary(&Schedule::keep, can_keep(shape));
  vary(&Schedule::branch_after_loads, shape.access == Access::direct && has_several_loads(shape));
  vary(&Schedule::prefetch, can_prefetch(shape, signature_, bucket_));
  if (takes_rounds(shape, signature_)) offer(&Schedule::fewest_rounds, {1, 2, 8, 16});
  offer(&Schedule::loads, other_loads(shape));
  return found;
}

Schedule Flags::usual_setting_of(Schedule shape) const {
  shape.dependent_launch = target_.dependent_launch;
  if (takes_rounds(shape, signature_)) shape.fewest_rounds = 1;
  return with_usual_loads(shape, signature_, bucket_);
}

bool Flags::can_keep(const Schedule& shape) const {
  if (shape.strategy == Strategy::stream && signature_.program->searches_in_stream())
    return bucket_.has_end();
  return shape.exchanges() ? can_keep_in_block_ : can_keep_in_warp_;
}

std::vector<Loads> Flags::other_loads(const Schedule& shape) const {
  const Program& program = *signature_.program;
  std::vector<Loads> others;
  if (shape.strategy == Strategy::flat) return others;
  if (program.has_input(Extent::column) && shape.holds_whole_rows() && !shape.across_rows)
    others.push_back(Loads::early);
  if (!bucket_.is_dense && (!shape.across_rows || bucket_.arrangement == Arrangement::groups) &&
      has_late_input(program))
    others.push_back(Loads::late);
  return others;
}

bool Flags::has_several_loads(const Schedule& shape) const {
  return shape.trips > 1 ||
         std::ranges::count(signature_.program->inputs, Extent::element, &Input::extent) > 1;
}

}  // namespace rowjit
