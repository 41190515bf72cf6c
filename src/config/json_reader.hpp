// Strict reading of JSON files, with messages that give the file and the place in it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "rowjit/error.hpp"
#include "rowjit/op.hpp"

namespace rowjit {

// Accepts comments and a byte order mark. Refuses duplicate keys.
nlohmann::json read_json(const std::filesystem::path& path);

// The same for text. `file` names it in messages.
nlohmann::json parse_json(std::string_view text, const std::string& file);

// A value within a document, which must outlive it.
class JsonValue {
 public:
  JsonValue(const nlohmann::json& value, std::string file, std::string path = "")
      : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

  // The value must be an object with no keys but these. A document may also name its "$schema".
  void allow_keys(const std::vector<std::string>& keys) const;

  // Checks its version and its keys. `what` is the plural of its kind.
  void check_document(std::string_view what, int newest,
                      const std::vector<std::string>& keys) const;

  [[nodiscard]] std::optional<JsonValue> find(const std::string& key) const;
  [[nodiscard]] JsonValue at(const std::string& key) const;
  [[nodiscard]] std::vector<std::pair<std::string, JsonValue>> members() const;

  [[nodiscard]] std::vector<JsonValue> items() const;
  [[nodiscard]] std::vector<JsonValue> some_items() const;  // At least one.

  [[nodiscard]] bool is_null() const { return value_->is_null(); }
  [[nodiscard]] bool is_array() const { return value_->is_array(); }
  [[nodiscard]] bool is_string() const { return value_->is_string(); }
  [[nodiscard]] std::string string() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;

  // The index of a string among the choices, in any letter case.
  [[nodiscard]] int choice(std::span<const std::string_view> choices) const;

  // true and false count as 1 and 0.
  [[nodiscard]] Scalar number() const;

  // The file, and the path within it.
  [[nodiscard]] std::string place() const;

  [[noreturn]] void fail(const std::string& message) const;

  // Runs `action`, and says that bad input which it reports comes from this value.
  template <class Action>
  auto blame(Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (error.cause() != Error::Cause::input) throw;
      fail(error.what());
    }
  }

 private:
  void expect(bool holds, std::string_view wanted) const;
  [[nodiscard]] JsonValue member(const std::string& key, const nlohmann::json& value) const;

  const nlohmann::json* value_;
  std::string file_;
  std::string path_;
};

}  // namespace rowjit
