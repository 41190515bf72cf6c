// Workload files: lists of ops, dtypes and shapes.
#include <algorithm>
#include <limits>

#include "config/json_reader.hpp"
#include "ops/check.hpp"
#include "ops/definition.hpp"
#include "ops/symbolic.hpp"
#include "ops/table.hpp"
#include "support/error.hpp"

namespace rowjit {
namespace {

constexpr int kWorkloadVersion = 1;
constexpr std::int64_t kLargestInteger = std::numeric_limits<std::int64_t>::max();

std::vector<JsonValue> some_items(const JsonValue& list) {
  std::vector<JsonValue> items = list.items();
  if (items.empty()) list.fail("the list is empty");
  return items;
}

SymbolicShape read_shape(const JsonValue& value) {
  SymbolicShape shape;
  for (const JsonValue& item : value.items()) {
    shape.push_back(item.is_string() ? item.blame([&] { return parse_dimension(item.string()); })
                                     : Dimension::of(item.integer(0, kLargestInteger)));
  }
  return value.blame([&] { return make_shape(shape); });
}

DType read_dtype(const JsonValue& value) {
  const std::string name = value.string();
  return value.blame([&] { return parse_dtype(name); });
}

// A sweep gives each width as many rows as fit the same number of bytes.
std::vector<std::pair<JsonValue, SymbolicShape>> read_shapes(const JsonValue& entry, DType dtype,
                                                             bool needs_shape) {
  std::vector<std::pair<JsonValue, SymbolicShape>> shapes;
  const std::optional<JsonValue> sweep = entry.find("sweep");
  // An op with no input may take its shape from its settings.
  if (!sweep && !needs_shape && !entry.find("shapes")) return {{entry, {}}};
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
      shapes.emplace_back(item,
                          SymbolicShape{Dimension::of(std::max<std::int64_t>(elements / width, 1)),
                                        Dimension::of(width)});
    }
  }
  return shapes;
}

void read_operands(const JsonValue& entry, CallPattern& pattern) {
  const OpDefinition& op = pattern.call.op().definition();
  if (const std::optional<JsonValue> names = entry.find("with")) {
    for (const JsonValue& item : names->items()) {
      const std::string name = item.string();
      pattern.operands.push_back(
          item.blame([&] { return op.operand(op.operand_index(name)).name; }));
    }
  }
  if (const std::optional<JsonValue> dtypes = entry.find("operand_dtypes")) {
    for (const auto& [name, value] : dtypes->members()) pattern.dtypes[name] = read_dtype(value);
  }
}

void read_entry(const JsonValue& entry, const std::filesystem::path& directory,
                std::vector<CallPattern>& patterns) {
  entry.allow_keys(
      {"op", "dtypes", "shapes", "sweep", "axis", "set", "with", "operand_dtypes", "layout"});
  const JsonValue op = entry.at("op");
  const std::string op_name = op.string();
  CallPattern pattern{Call(op.blame([&] { return op_named(op_name, directory); }))};
  if (const std::optional<JsonValue> axis = entry.find("axis")) {
    constexpr auto kRank = static_cast<std::int64_t>(kMaxRank);
    pattern.call.along(static_cast<int>(axis->integer(-kRank, kRank - 1)));
  }
  if (const std::optional<JsonValue> settings = entry.find("set")) {
    for (const auto& setting : settings->members()) {
      const Scalar value = setting.second.number();
      setting.second.blame([&] { pattern.call.set(setting.first, value); });
    }
  }
  read_operands(entry, pattern);
  if (const std::optional<JsonValue> layout = entry.find("layout")) {
    const std::string name = layout->string();
    pattern.layout = layout->blame([&] { return parse_layout_class(name); });
  }
  const bool needs_shape = pattern.call.op().definition().shape_rule != ShapeRule::range;
  for (const JsonValue& dtype : some_items(entry.at("dtypes"))) {
    pattern.dtype = read_dtype(dtype);
    for (const auto& [item, shape] : read_shapes(entry, pattern.dtype, needs_shape)) {
      pattern.shape = shape;
      item.blame([&] { check_shapes(pattern.at(smallest(pattern.shape))); });
      patterns.push_back(pattern);
    }
  }
}

}  // namespace

std::vector<CallPattern> read_workload(const std::filesystem::path& path) {
  const nlohmann::json document = read_json(path);
  const JsonValue root(document, path.string());
  root.check_version("workloads", kWorkloadVersion);
  root.allow_keys({"version", "workloads"});
  std::vector<CallPattern> patterns;
  for (const JsonValue& entry : some_items(root.at("workloads")))
    read_entry(entry, path.parent_path(), patterns);
  return patterns;
}

}  // namespace rowjit
