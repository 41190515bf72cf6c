#include "codegen/search.hpp"

#include "codegen/names.hpp"
#include "schedule/phases.hpp"

namespace rowjit {
namespace {

bool is_one(const Node& node) { return node.kind == Kind::constant && node.payload.integer() == 1; }

}  // namespace

SearchWriter::SearchWriter(const Program& program, const Plan& plan, std::size_t phase,
                           ValueWriter& values, Code& code)
    : program_(program),
      node_(program[plan.phases[phase].reductions.front()]),
      name_(result_name(program, plan.phases[phase].reductions.front()) + "_search"),
      values_(values),
      code_(code),
      keeps_values_(plan.schedule.keep),
      counts_(is_one(program[node_.slots[1]])) {
  const bool is_cluster = plan.schedule.strategy == Strategy::cluster;
  code.paragraph(fmt::format("Phase {}: a pass for each byte of the cutoff.", phase + 1));
  code.line("CutoffSearch<Real, {}, {}> {}(shared.histogram, shared.exchange{});",
            plan.schedule.threads(), is_cluster ? "ClusterBins<Schedule, Real>" : "BlockBins",
            name_, phase + 1);
}

void SearchWriter::define(const std::string& function, NodeId id, bool is_stored,
                          const std::function<void()>& close_pass) {
  if (!is_stored) return values_.define_function(function, id);
  code_.line("{} {}s[Tile<Schedule>::kElementsPerThread];", cuda_type(program_[id].type), function);
  values_.pass().line("{}s[i] = {};", function, values_.value(id).text);
  close_pass();
  code_.line("const auto {0} = [&](int i) {{ return {0}s[i]; }};", function);
}

void SearchWriter::prepare_pass(const std::function<void()>& close_pass) {
  const auto [value, weight, amount] = node_.slots;
  code_.line("{}.want({});", name_, values_.value(amount).text);
  define(name_ + "_value", value, keeps_values_ || comes_in_order(program_, value), close_pass);
  if (!counts_) define(name_ + "_weight", weight, comes_in_order(program_, weight), close_pass);
}

void SearchWriter::write_pass() {
  if (counts_) {
    code_.line("{0}.count(tile, {0}_value);", name_);
  } else {
    code_.line("{0}.weigh(tile, {0}_value, {0}_weight);", name_);
  }
}

void SearchWriter::repeat(const std::function<void()>& write_pass) {
  code_.nest(fmt::format("for (; {0}.goes_on(); {0}.narrow()) {{", name_), write_pass);
}

}  // namespace rowjit
