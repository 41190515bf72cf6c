#include "config/json_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLargestFile = std::size_t{64} << 20;
constexpr int kDeepestNesting = 64;

}  // namespace

Json read_json(const std::filesystem::path& path) {
  const std::string file = quote(path.string());
  const std::string text = as_utf8(read_file(path, kLargestFile), file);
  std::vector<std::set<std::string>> keys_of_open_objects;
  const auto inspect = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kDeepestNesting) {
      fail_input("{}: values are nested more than {} deep", file, kDeepestNesting);
    }
    if (event == Json::parse_event_t::object_start) keys_of_open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) keys_of_open_objects.pop_back();
    if (event == Json::parse_event_t::key &&
        !keys_of_open_objects.back().insert(value.get<std::string>()).second) {
      fail_input("{}: the key {} appears twice in one object; remove one", file,
                 quote(value.get<std::string>()));
    }
    return true;
  };
  try {
    return Json::parse(text, inspect, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail_input("{} is not valid JSON: {}", file, message.substr(message.find("] ") + 2));
  }
}

void JsonValue::allow_keys(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::ranges::count(keys, key) == 0) {
      fail(fmt::format("unknown key {}; {}", quote(key), suggest(key, keys)));
    }
  }
}

void JsonValue::check_version(std::string_view what, int newest) const {
  const JsonValue version = at("version");
  const std::int64_t number = version.integer(1, std::numeric_limits<std::int64_t>::max());
  if (number > newest) {
    version.fail(fmt::format("this rowjit reads {} up to version {}, not {}; upgrade it", what,
                             newest, number));
  }
}

std::optional<JsonValue> JsonValue::find(const std::string& key) const {
  expect(value_->is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end()) return std::nullopt;
  return member(key, *found);
}

JsonValue JsonValue::at(const std::string& key) const {
  const std::optional<JsonValue> found = find(key);
  if (!found) fail(fmt::format("the key '{}' is missing", key));
  return *found;
}

std::vector<std::pair<std::string, JsonValue>> JsonValue::members() const {
  expect(value_->is_object(), "an object");
  std::vector<std::pair<std::string, JsonValue>> all;
  for (const auto& item : value_->items()) {
    all.emplace_back(item.key(), member(item.key(), item.value()));
  }
  return all;
}

std::vector<JsonValue> JsonValue::items() const {
  expect(value_->is_array(), "an array");
  std::vector<JsonValue> all;
  for (const Json& item : *value_) {
    all.emplace_back(item, file_, fmt::format("{}[{}]", path_, all.size()));
  }
  return all;
}

std::string JsonValue::string() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

bool JsonValue::boolean() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::int64_t JsonValue::integer(std::int64_t lowest, std::int64_t highest) const {
  // Some programs write every number with a point or an exponent.
  const long double value = value_->is_number() ? value_->get<long double>() : std::nan("");
  expect(value >= lowest && value <= highest && value == std::floor(value),
         fmt::format("a whole number from {} to {}", lowest, highest));
  return static_cast<std::int64_t>(value);
}

Scalar JsonValue::number() const {
  if (value_->is_boolean()) return value_->get<bool>() ? 1.0 : 0.0;
  if (value_->is_number_integer() && value_->get<long double>() < 0x1p63)
    return value_->get<std::int64_t>();
  expect(value_->is_number(), "a number, true or false");
  return value_->get<double>();
}

void JsonValue::fail(const std::string& message) const {
  fail_input("{}{}: {}", quote(file_), path_.empty() ? "" : ", at " + path_, message);
}

void JsonValue::expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  fail(fmt::format("expected {}, but found {}", wanted,
                   value_->is_structured() ? fmt::format("an {}", value_->type_name())
                                           : value_->dump().substr(0, 80)));
}

JsonValue JsonValue::member(const std::string& key, const Json& value) const {
  return {value, file_,
          path_ + (path_.empty() ? "" : ".") + (is_identifier(key) ? key : quote(key))};
}

}  // namespace rowjit
