// What --json prints.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace rowjit::report {

using Json = nlohmann::ordered_json;

// The members, after the format's version. Bytes that are not UTF-8 are replaced.
inline std::string json_text(const Json& members) {
  constexpr int kFormatVersion = 1;
  Json document{{"version", kFormatVersion}};
  document.update(members);
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rowjit::report
