// The statements of a search for a cutoff.
#include <algorithm>

#include "codegen/statements.hpp"

namespace rowjit {

void StatementWriter::operator()(const Search& search) {
  const NodeId id = module_.phases[search.phase].reductions.front();
  const auto [value, weight, amount] = program_[id].slots;
  const std::string own = search_name(search.phase);
  const bool counts = counts_elements(program_.nodes, program_[id]);
  switch (search.action) {
    case Search::Action::begin: {
      const std::string bins = exchange_name(search.phase);
      code_.paragraph(
          fmt::format("Phase {}: a pass for each byte of the cutoff.", search.phase + 1));
      return code_.line(
          "CutoffSearch<Real, {}, {}> {}(shared.histogram, shared.{});", launch_.threads,
          std::ranges::find(module_.shared, bins, &SharedBuffer::name)->type, own, bins);
    }
    case Search::Action::prepare:
      code_.line("{}.want({});", own, values_->value(amount).text);
      define_for_search(own + "_value", value, search.stores_value);
      if (!counts) define_for_search(own + "_weight", weight, search.stores_weight);
      return;
    case Search::Action::each_byte:
      return code_.open(fmt::format("for (; {0}.goes_on(); {0}.narrow()) {{", own));
    case Search::Action::count:
      if (counts) return code_.line("{0}.count(tile, {0}_value);", own);
      return code_.line("{0}.weigh(tile, {0}_value, {0}_weight);", own);
    case Search::Action::finish:
      return code_.line("const Real {} = {}.result();", name(id), own);
  }
}

// Declares a function that gives element i of a value.
void StatementWriter::define_for_search(const std::string& function, NodeId id, bool is_stored) {
  if (!is_stored) return values_->define_function(function, id);
  code_.line("{} {}s[Tile<Schedule>::kElementsPerThread];", type(id), function);
  values_->pass().line("{}s[i] = {};", function, values_->value(id).text);
  close_pass();
  code_.line("const auto {0} = [&](int i) {{ return {0}s[i]; }};", function);
}

}  // namespace rowjit
