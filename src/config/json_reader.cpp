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
constexpr std::size_t kDeepestValue = 64;

std::string member_path(const std::string& path, const std::string& key) {
  return path + (path.empty() ? "" : ".") + (is_identifier(key) ? key : quote(key));
}

// An object or an array that the parser is within.
struct OpenValue {
  bool is_object = false;
  std::set<std::string> keys = {};
  std::string last_key = {};
  std::size_t items = 0;  // That are complete.
};

std::string path_of(const std::vector<OpenValue>& open) {
  std::string path;
  for (const OpenValue& value : open) {
    path = value.is_object ? member_path(path, value.last_key)
                           : fmt::format("{}[{}]", path, value.items);
  }
  return path;
}

// Refuses bad syntax, deep nesting and repeated keys. The parser's own callback could, but with one
// it takes quadratic time on a long list of objects.
class Inspector final : public nlohmann::json_sax<Json> {
 public:
  explicit Inspector(const std::string& file) : file_(file) {}

  bool null() override { return finish_item(); }
  bool boolean(bool /*value*/) override { return finish_item(); }
  bool number_integer(number_integer_t /*value*/) override { return finish_item(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return finish_item(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return finish_item();
  }
  bool string(string_t& /*value*/) override { return finish_item(); }
  bool binary(binary_t& /*value*/) override { return finish_item(); }
  bool start_object(std::size_t /*size*/) override { return open(true); }
  bool start_array(std::size_t /*size*/) override { return open(false); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    open_.back().last_key = name;
    if (open_.back().keys.insert(name).second) return true;
    fail_input("{}, at {}: the key {} appears twice in one object; remove one", quote(file_),
               path_of(open_), quote(name));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    fail_input("{} is not valid JSON: {}", quote(file_), message.substr(message.find("] ") + 2));
  }

 private:
  bool open(bool is_object) {
    if (open_.size() == kDeepestValue)
      fail_input("{}: values are nested more than {} deep", quote(file_), kDeepestValue);
    open_.push_back({is_object});
    return true;
  }

  bool close() {
    open_.pop_back();
    return finish_item();
  }

  bool finish_item() {
    if (!open_.empty()) ++open_.back().items;
    return true;
  }

  const std::string& file_;
  std::vector<OpenValue> open_;
};

}  // namespace

Json read_json(const std::filesystem::path& path) {
  return parse_json(as_utf8(read_file(path, kLargestFile), quote(path.string())), path.string());
}

Json parse_json(std::string_view text, const std::string& file) {
  Inspector inspector(file);
  Json::sax_parse(text, &inspector, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

void JsonValue::allow_keys(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::ranges::count(keys, key) == 0 && !(path_.empty() && key == "$schema")) {
      fail(fmt::format("unknown key {}; {}", quote(key), suggest(key, keys)));
    }
  }
}

void JsonValue::check_document(std::string_view what, int newest,
                               const std::vector<std::string>& keys) const {
  if (!find("version"))
    allow_keys(keys);  // It may be misspelt. A newer version may have other keys.
  const JsonValue version = at("version");
  const std::int64_t number = version.integer(1, std::numeric_limits<std::int64_t>::max());
  if (number > newest) {
    version.fail(fmt::format("this rowjit reads {} up to version {}, not {}; upgrade it", what,
                             newest, number));
  }
  allow_keys(keys);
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

std::vector<JsonValue> JsonValue::some_items() const {
  std::vector<JsonValue> all = items();
  if (all.empty()) fail("the list is empty");
  return all;
}

int JsonValue::choice(std::span<const std::string_view> choices) const {
  const std::string name = string();
  const auto found = std::ranges::find(choices, lower_case(name));
  if (found == choices.end()) {
    fail(fmt::format("unknown value {}; {}", quote(name),
                     suggest(name, {choices.begin(), choices.end()})));
  }
  return static_cast<int>(found - choices.begin());
}

std::string JsonValue::string() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

double JsonValue::real() const {
  expect(value_->is_number(), "a number");
  return value_->get<double>();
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
  if (value_->is_number_unsigned()) return value_->get<std::uint64_t>();
  expect(value_->is_number(), "a number, true or false");
  return value_->get<double>();
}

std::string JsonValue::place() const {
  return quote(file_) + (path_.empty() ? "" : ", at " + path_);
}

void JsonValue::fail(const std::string& message) const { fail_input("{}: {}", place(), message); }

void JsonValue::expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  fail(fmt::format("expected {}, but found {}", wanted,
                   value_->is_structured() ? fmt::format("an {}", value_->type_name())
                                           : value_->dump().substr(0, 80)));
}

JsonValue JsonValue::member(const std::string& key, const Json& value) const {
  return {value, file_, member_path(path_, key)};
}

}  // namespace rowjit
