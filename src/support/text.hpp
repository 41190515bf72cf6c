// Text for names and messages.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rowjit {

std::string lower_case(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);

// The whole text as a number that fits the type, or nothing.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

// ASCII letters, digits and underscores, not starting with a digit.
bool is_identifier(std::string_view text);

// Digits and the letters a to f.
inline bool is_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// The contents of a text file without a byte order mark. `file` names it in the error for UTF-16.
std::string as_utf8(std::string contents, std::string_view file);

// Users' text for a message, with control characters escaped and a long tail cut.
std::string printable(std::string_view text);
std::string quote(std::string_view text);

// The end of a message about an unknown name: the nearest choice if one is near, and all choices.
std::string suggest(std::string_view unknown, const std::vector<std::string>& choices);

// The text in lower case, which must be one of the choices.
std::string parse_choice(std::string_view option, std::string_view text,
                         const std::vector<std::string>& choices);

// The `name` member of each item.
template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

}  // namespace rowjit
