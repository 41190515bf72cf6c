#include "config/workload.hpp"

#include <algorithm>
#include <limits>

#include "config/json_reader.hpp"
#include "ops/check.hpp"
#include "support/error.hpp"

namespace rowjit {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::int64_t kLargestInteger = std::numeric_limits<std::int64_t>::max();

std::vector<JsonValue> some_items(const JsonValue& list) {
  std::vector<JsonValue> items = list.items();
  if (items.empty()) list.fail("the list is empty");
  return items;
}

Dims read_shape(const JsonValue& value) {
  Dims shape;
  for (const JsonValue& item : value.items()) {
    const std::int64_t size = item.integer(0, kLargestInteger);
    value.blame([&] { shape.push_back(size); });
  }
  return shape;
}

// A sweep gives each width as many rows as fit the same number of bytes.
std::vector<std::pair<JsonValue, Dims>> read_shapes(const JsonValue& entry, DType dtype) {
  std::vector<std::pair<JsonValue, Dims>> shapes;
  const std::optional<JsonValue> sweep = entry.find("sweep");
  if (!sweep || entry.find("shapes")) {
    for (const JsonValue& item : some_items(entry.at("shapes"))) {
      shapes.emplace_back(item, read_shape(item));
    }
  }
  if (sweep) {
    sweep->allow_keys({"bytes", "widths"});
    const std::int64_t elements =
        sweep->at("bytes").integer(1, kLargestInteger) / static_cast<std::int64_t>(size_of(dtype));
    for (const JsonValue& item : some_items(sweep->at("widths"))) {
      const std::int64_t width = item.integer(1, kLargestInteger);
      shapes.emplace_back(item, Dims{std::max<std::int64_t>(elements / width, 1), width});
    }
  }
  return shapes;
}

void read_entry(const JsonValue& entry, std::vector<Call>& calls) {
  entry.allow_keys({"op", "dtypes", "shapes", "sweep", "axis", "set"});
  const JsonValue op = entry.at("op");
  const std::string op_name = op.string();
  Call call(op.blame([&] { return Op::builtin(op_name); }));
  if (const std::optional<JsonValue> axis = entry.find("axis")) {
    constexpr auto kRank = static_cast<std::int64_t>(kMaxRank);
    call.along(static_cast<int>(axis->integer(-kRank, kRank - 1)));
  }
  if (const std::optional<JsonValue> settings = entry.find("set")) {
    for (const auto& setting : settings->members()) {
      const double value = setting.second.number();
      setting.second.blame([&] { call.set(setting.first, value); });
    }
  }
  for (const JsonValue& dtype_item : some_items(entry.at("dtypes"))) {
    const std::string dtype_name = dtype_item.string();
    const DType dtype = dtype_item.blame([&] { return parse_dtype(dtype_name); });
    for (const auto& [item, shape] : read_shapes(entry, dtype)) {
      bind_inputs(call, dtype, shape);
      item.blame([&] { check_shapes(call); });
      calls.push_back(call);
    }
  }
}

}  // namespace

std::vector<Call> read_workload(const std::filesystem::path& path) {
  const nlohmann::json document = read_json(path);
  const JsonValue root(document, path.string());
  const JsonValue version = root.at("version");
  if (const std::int64_t number = version.integer(1, kLargestInteger); number > kFormatVersion) {
    version.fail(fmt::format("this rowjit reads workloads up to version {}, not {}; upgrade it",
                             kFormatVersion, number));
  }
  root.allow_keys({"version", "workloads"});
  std::vector<Call> calls;
  for (const JsonValue& entry : some_items(root.at("workloads"))) read_entry(entry, calls);
  return calls;
}

}  // namespace rowjit
