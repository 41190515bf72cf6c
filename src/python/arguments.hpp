// Sorts a call's arguments into inputs, settings and keywords, for rowjit and rowjit.torch alike.
#pragma once

#include <fmt/core.h>
#include <nanobind/nanobind.h>

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "ops/definition.hpp"

namespace rowjit::python {

template <class... Args>
[[noreturn]] void fail_type(fmt::format_string<Args...> format, Args&&... args) {
  throw nanobind::type_error(fmt::format(format, std::forward<Args>(args)...).c_str());
}

// An op, with what its Python signature adds.
struct Function {
  explicit Function(Op definition);

  Op op;
  std::vector<std::string> positional;
};

// rowjit.torch takes `dim` for `axis` and `device` beside `like`, but no `out`.
enum class Interface : std::uint8_t { plain, torch };

enum class Keyword : std::uint8_t { axis, outputs, dtype, shape, like, generator, out, device };
inline constexpr std::array<std::string_view, 8> kKeywordNames{
    "axis", "outputs", "dtype", "shape", "like", "generator", "out", "device"};

struct SortedArgument {
  enum class Role : std::uint8_t { input, setting, keyword, nothing };

  Role role = Role::nothing;  // That of a None.
  std::string_view name = {};
  Keyword keyword = {};
};

// It needs no values, so torch.compile can sort a call once, as it traces it.
class ArgumentSorter {
 public:
  ArgumentSorter(const Function& function, Interface interface, std::size_t by_position,
                 bool names_end);

  // With no name it is the next by position. `is_array()` is asked only where a name is that of
  // both an input and a setting.
  template <class IsArray>
  SortedArgument sort(std::optional<std::string_view> given, bool is_none, IsArray is_array) {
    SortedArgument argument = find(given ? *given : function_.positional[next_++], is_none);
    if (argument.role == SortedArgument::Role::input && is_setting(argument.name) && !is_array())
      argument.role = SortedArgument::Role::setting;
    has_input_ = has_input_ || argument.role == SortedArgument::Role::input;
    return argument;
  }

  // Refuses keywords that do not go with the op, or with each other.
  void finish() const;

 private:
  SortedArgument find(std::string_view name, bool is_none);
  [[noreturn]] void fail_unknown(std::string_view name) const;
  [[nodiscard]] bool is_setting(std::string_view name) const;
  [[nodiscard]] bool takes(Keyword keyword) const;
  [[nodiscard]] bool has(Keyword keyword) const {
    return keywords_[static_cast<std::size_t>(keyword)];
  }

  const Function& function_;
  const OpDefinition& op_;
  Interface interface_;
  std::size_t next_ = 0;
  std::bitset<kMaxOperands + kMaxSettings + kKeywordNames.size()> seen_;
  std::bitset<kKeywordNames.size()> keywords_;  // Those that are not None.
  bool has_input_ = false;
};

}  // namespace rowjit::python
