#include "rowjit/op.hpp"

#include <algorithm>

#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "ir/rewrite.hpp"
#include "ops/definition.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {

Op Op::parse(std::string_view text, std::string_view name) {
  return op_of(parse_program(text, name, name));
}

Op Op::load(const std::filesystem::path& path) {
  return op_of(read_program(path, path.stem().string()));
}

const std::string& Op::name() const { return definition_->name; }

std::string Op::text() const {
  const OpDefinition& op = *definition_;
  if (op.forward == nullptr) return print(op.write({}));
  return print(with_shape_input(op.write({}), op.inputs[op.shape_input()].name));
}

Op Op::backward() const { return Op({definition_, &definition_->backward()}); }

Call& Call::bind(std::string_view operand, const Tensor& tensor) {
  tensors_[op_.definition().operand_index(operand)] = tensor;
  return *this;
}

Call& Call::set(std::string_view setting, Scalar value) {
  const std::size_t index = op_.definition().setting_index(setting);
  const Setting& rules = op_.definition().settings[index];
  if (rules.derive != nullptr)
    fail_input("{}: {} follows from the other settings", op_.name(), setting);
  if (const auto* large = std::get_if<std::uint64_t>(&value); large != nullptr && rules.is_unsigned)
    value = static_cast<std::int64_t>(*large);
  const double real = real_value(value);
  const auto require = [&](bool holds, std::string_view wanted) {
    if (!holds) fail_input("{}: {} is {}, but must be {}", op_.name(), setting, real, wanted);
  };
  require(rules.kind != Setting::Kind::choice,
          rules.choices.empty() ? "" : join(rules.choices, " or "));
  require(rules.kind != Setting::Kind::flag || real == 0 || real == 1, "true or false (1 or 0)");
  require(rules.kind != Setting::Kind::integer || integer_value(value), "a 64-bit integer");
  if (rules.range && !(real >= rules.range->first && real <= rules.range->second)) {
    const auto [least, most] = *rules.range;
    require(false, rules.kind == Setting::Kind::integer
                       ? fmt::format("from {:.0f} to {:.0f}", least, most)
                       : fmt::format("finite, from {:g} to {:g}", least, most));
  }
  settings_[index] = value;
  return *this;
}

Call& Call::set(std::string_view setting, std::string_view choice) {
  const std::size_t index = op_.definition().setting_index(setting);
  const std::vector<std::string>& choices = op_.definition().settings[index].choices;
  if (choices.empty())
    fail_input("{}: {} is {}, but must be a number, true or false", op_.name(), setting,
               quote(choice));
  const auto found = std::ranges::find_if(choices, [&](const std::string& name) {
    return name == choice || name == lower_case(choice);
  });
  if (found == choices.end())
    fail_input("{}: unknown {} {}; {}", op_.name(), setting, quote(choice),
               suggest(choice, choices));
  settings_[index] = found - choices.begin();
  return *this;
}

Call& Call::use_workspace(void* data, std::size_t bytes) {
  constexpr std::size_t kAlignment = 16;
  if (reinterpret_cast<std::uintptr_t>(data) % kAlignment != 0) {
    fail_input("{}: the address of the workspace is not a multiple of {}", op_.name(), kAlignment);
  }
  workspace_ = {static_cast<std::byte*>(data), data != nullptr ? bytes : 0};
  return *this;
}

Call& Call::along(int axis) {
  axes_[0] = axis;
  listed_axes_ = 0;
  return *this;
}

Call& Call::along_axes(std::span<const int> axes) {
  if (axes.empty()) fail_input("{}: the list of axes is empty; give at least one", op_.name());
  if (axes.size() > kMaxRank) {
    fail_input("{}: the list has {} axes, but a tensor has at most {}", op_.name(), axes.size(),
               kMaxRank);
  }
  std::ranges::copy(axes, axes_.begin());
  listed_axes_ = axes.size();
  return *this;
}

}  // namespace rowjit
