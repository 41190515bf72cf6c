#include "python/arguments.hpp"

#include <algorithm>

#include "ops/random.hpp"
#include "support/text.hpp"

namespace rowjit::python {
namespace {

// The size, if there is none of that name.
template <class Items>
std::size_t place_of(const Items& items, std::string_view name) {
  return std::ranges::find_if(items, [&](const auto& item) { return item.name == name; }) -
         items.begin();
}

}  // namespace

// Where an axis matters, a number after the inputs would be taken for it, so settings need their
// names.
Function::Function(Op definition) : op(std::move(definition)) {
  const OpDefinition& rules = op.definition();
  for (const Operand& input : rules.inputs) {
    const bool is_state =
        rules.is_random && (input.name == kGeneratorSeed || input.name == kGeneratorOffset);
    if (!is_state && rules.forward == nullptr) positional.push_back(input.name);
  }
  if (rules.reduces == Reduces::nothing || rules.shape_rule == ShapeRule::range) {
    for (const Setting& setting : rules.settings) {
      if (setting.derive == nullptr && !setting.is_unsigned &&
          place_of(rules.inputs, setting.name) == rules.inputs.size() && rules.forward == nullptr)
        positional.push_back(setting.name);
    }
  } else if (positional.size() == 1) {
    for (const Setting& setting : rules.settings) {
      if (!setting.default_value && setting.counts_picks) positional.push_back(setting.name);
    }
    positional.emplace_back("axis");
  }
}

ArgumentSorter::ArgumentSorter(const Function& function, Interface interface,
                               std::size_t by_position, bool names_end)
    : function_(function), op_(function.op.definition()), interface_(interface) {
  if (by_position > function.positional.size()) {
    fail_type("{} takes at most {} arguments by position ({}); give the others by name", op_.name,
              function.positional.size(), join(function.positional, ", "));
  }
  // As in Python, a range's single argument is its end.
  if (op_.shape_rule == ShapeRule::range && by_position == 1 && !names_end) next_ = 1;
}

// The op's own names go before the keywords that all ops share.
SortedArgument ArgumentSorter::find(std::string_view name, bool is_none) {
  using Role = SortedArgument::Role;
  SortedArgument argument{Role::input, name};
  std::size_t place = place_of(op_.inputs, name);
  if (place == op_.inputs.size()) {
    argument.role = Role::setting;
    place += place_of(op_.settings, name);
  }
  if (place == op_.inputs.size() + op_.settings.size()) {
    if (name == "dim" && interface_ == Interface::torch) name = "axis";
    const auto index =
        static_cast<std::size_t>(std::ranges::find(kKeywordNames, name) - kKeywordNames.begin());
    argument = {Role::keyword, name, static_cast<Keyword>(index)};
    if (index == kKeywordNames.size() || !takes(argument.keyword)) fail_unknown(name);
    if (is_none && argument.keyword == Keyword::axis)
      fail_type("{}: axis must be an integer or a tuple of integers, and not None", op_.name);
    keywords_[index] = !is_none;
    place += index;
  }
  if (seen_[place]) fail_type("{} got {} twice", op_.name, quote(name));
  seen_[place] = true;
  return is_none ? SortedArgument{} : argument;
}

void ArgumentSorter::finish() const {
  const bool has_place = has(Keyword::like) || has(Keyword::device);
  if (has_input_ && has_place)
    fail_type("{} runs where its inputs are, so it takes no {}", op_.name,
              has(Keyword::like) ? "like" : "device");
  const bool takes_shape = !op_.takes_shape_from_inputs() && op_.shape_rule != ShapeRule::range;
  if (has(Keyword::shape) && !takes_shape) fail_type("{} takes no shape", op_.name);
  if (takes_shape && !has_input_ && !has(Keyword::shape) && !has(Keyword::like) &&
      !has(Keyword::out))
    fail_type("{} needs {}", op_.name,
              takes(Keyword::out) ? "shape, like or out" : "shape or like");
}

bool ArgumentSorter::is_setting(std::string_view name) const {
  return place_of(op_.settings, name) < op_.settings.size();
}

bool ArgumentSorter::takes(Keyword keyword) const {
  return keyword != (interface_ == Interface::torch ? Keyword::out : Keyword::device);
}

void ArgumentSorter::fail_unknown(std::string_view name) const {
  std::vector<std::string> names = names_of(op_.inputs);
  for (const Setting& setting : op_.settings) names.push_back(setting.name);
  for (std::size_t i = 0; i < kKeywordNames.size(); ++i) {
    if (takes(static_cast<Keyword>(i))) names.emplace_back(kKeywordNames[i]);
  }
  fail_type("{} has no argument {}; {}", op_.name, quote(name), suggest(name, names));
}

}  // namespace rowjit::python
