#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/error.hpp"

namespace rowjit {
namespace {

constexpr std::size_t kLongestQuote = 300;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = std::exchange(costs[j + 1], std::min({replaced, costs[j] + 1, costs[j + 1] + 1}));
    }
  }
  return costs.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lowered;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) joined += separator;
    joined += parts[i];
  }
  return joined;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

bool is_identifier(std::string_view text) {
  return !text.empty() && is_letter(text.front()) &&
         std::all_of(text.begin(), text.end(), [](char c) { return is_letter(c) || is_digit(c); });
}

std::string as_utf8(std::string contents, std::string_view file) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (contents.starts_with(kMark)) contents.erase(0, kMark.size());
  if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff") ||
      contents.find('\0') != std::string::npos) {
    fail_input("{} is UTF-16 or not text at all; save it as UTF-8", file);
  }
  return contents;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text.substr(0, kLongestQuote)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return text.size() > kLongestQuote ? shown + "..." : shown;
}

std::string quote(std::string_view text) { return "'" + printable(text) + "'"; }

std::string suggest(std::string_view unknown, const std::vector<std::string>& choices) {
  if (choices.empty()) return "there are none";
  const std::string wanted = lower_case(unknown.substr(0, kLongestQuote));
  const auto distance = [&](const std::string& choice) {
    return edit_distance(wanted, lower_case(choice));
  };
  const std::string& nearest = *std::min_element(
      choices.begin(), choices.end(),
      [&](const std::string& a, const std::string& b) { return distance(a) < distance(b); });
  const std::string all = join(choices, ", ");
  if (2 * distance(nearest) >= std::max(nearest.size(), wanted.size())) {
    return "the choices are " + all;
  }
  return fmt::format("did you mean '{}'? The choices are {}", nearest, all);
}

std::string parse_choice(std::string_view option, std::string_view text,
                         const std::vector<std::string>& choices) {
  std::string choice = lower_case(text);
  if (std::ranges::count(choices, choice) == 0) {
    fail_input("unknown {} {}; {}", option, quote(text), suggest(text, choices));
  }
  return choice;
}

}  // namespace rowjit
