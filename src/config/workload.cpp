#include "config/workload.hpp"

#include <algorithm>
#include <limits>

#include "config/schedule_json.hpp"
#include "ops/check.hpp"
#include "ops/definition.hpp"
#include "ops/symbolic.hpp"
#include "ops/table.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr int kWorkloadVersion = 1;
constexpr std::int64_t kLargestInteger = std::numeric_limits<std::int64_t>::max();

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
    for (const JsonValue& item : entry.at("shapes").some_items()) {
      shapes.emplace_back(item, read_shape(item));
    }
  }
  if (sweep) {
    sweep->allow_keys({"bytes", "widths"});
    const std::int64_t elements =
        sweep->at("bytes").integer(1, kLargestInteger) / static_cast<std::int64_t>(size_of(dtype));
    for (const JsonValue& item : sweep->at("widths").some_items()) {
      const std::int64_t width = item.integer(1, kLargestInteger);
      shapes.emplace_back(item,
                          SymbolicShape{Dimension::of(std::max<std::int64_t>(elements / width, 1)),
                                        Dimension::of(width)});
    }
  }
  return shapes;
}

void read_axes(const JsonValue& value, Call& call) {
  const auto axis_of = [](const JsonValue& item) {
    constexpr auto kRank = static_cast<std::int64_t>(kMaxRank);
    return static_cast<int>(item.integer(-kRank, kRank - 1));
  };
  if (!value.is_array()) {
    call.along(axis_of(value));
    return;
  }
  std::vector<int> axes;
  for (const JsonValue& item : value.items()) axes.push_back(axis_of(item));
  value.blame([&] { call.along_axes(axes); });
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

std::vector<std::string> keys_of_tune_request() { return {"search", "pin", "candidates", "edges"}; }

TuneRequest read_tune_request(const JsonValue& value) {
  if (const std::optional<JsonValue> seconds = value.find("seconds"))
    seconds->fail("the time limit is for the whole file, so it belongs in the top-level 'tune'");
  value.allow_keys(keys_of_tune_request());
  TuneRequest request;
  request.is_pinned = value.find("pin").has_value();
  if (request.is_pinned && value.find("search")) value.fail("give 'search' or 'pin', not both");
  if (const std::optional<JsonValue> filter = value.find(request.is_pinned ? "pin" : "search")) {
    request.filter = read_filter(*filter, !request.is_pinned);
    request.filter_place = filter->place();
  }
  if (const std::optional<JsonValue> count = value.find("candidates"))
    request.candidates = static_cast<int>(count->integer(1, 100000));
  if (const std::optional<JsonValue> edges = value.find("edges")) {
    for (const JsonValue& edge : edges->items())
      request.edges.push_back(
          edge.integer(request.edges.empty() ? 0 : request.edges.back() + 1, 1 << 30));
    if (request.edges.size() < 2) edges->fail("it takes two edges to make a bucket");
    request.edges_place = edges->place();
  }
  return request;
}

void read_entry(const JsonValue& entry, const std::filesystem::path& directory,
                std::map<std::string, Op>& ops, std::vector<WorkloadItem>& items) {
  entry.allow_keys({"op", "backward", "dtypes", "shapes", "sweep", "axis", "set", "with",
                    "operand_dtypes", "layout", "tune"});
  const JsonValue op = entry.at("op");
  const std::string op_name = op.string();
  if (!ops.contains(op_name))
    ops.emplace(op_name, op.blame([&] { return op_named(op_name, directory); }));
  CallPattern pattern{Call(ops.at(op_name))};
  if (const std::optional<JsonValue> backward = entry.find("backward");
      backward && backward->boolean())
    pattern.call = Call(backward->blame([&] { return pattern.call.op().backward(); }));
  if (const std::optional<JsonValue> axis = entry.find("axis")) read_axes(*axis, pattern.call);
  if (const std::optional<JsonValue> settings = entry.find("set")) {
    for (const auto& setting : settings->members()) {
      const auto set = [&](const auto& value) {
        setting.second.blame([&] { pattern.call.set(setting.first, value); });
      };
      setting.second.is_string() ? set(setting.second.string()) : set(setting.second.number());
    }
  }
  read_operands(entry, pattern);
  if (const std::optional<JsonValue> layout = entry.find("layout")) {
    const std::string name = layout->string();
    pattern.layout = layout->blame([&] { return parse_layout_class(name); });
  }
  const TuneRequest tune = entry.find("tune") ? read_tune_request(entry.at("tune")) : TuneRequest{};
  const bool needs_shape = pattern.call.op().definition().shape_rule != ShapeRule::range;
  for (const JsonValue& dtype : entry.at("dtypes").some_items()) {
    pattern.dtype = read_dtype(dtype);
    for (const auto& [item, shape] : read_shapes(entry, pattern.dtype, needs_shape)) {
      pattern.shape = shape;
      item.blame([&] { check_shapes(pattern.at(smallest(pattern.shape))); });
      items.push_back({pattern, tune});
    }
  }
}

}  // namespace

std::string to_string(const TuneRequest& request) {
  if (request.filter_place.empty()) return "";
  std::string text = request.is_pinned ? "pin" : "search";
  for (std::size_t i = 0; i < kScheduleFields; ++i) {
    const ScheduleField& field = schedule_fields()[i];
    std::vector<std::string> values;
    for (const int value : request.filter.allowed[i])
      values.push_back(field.choices.empty() ? std::to_string(value)
                                             : std::string(field.choices[value]));
    if (!values.empty()) text += fmt::format(" {}={}", field.name, join(values, ","));
  }
  return text;
}

Workload read_tunable_workload(const std::filesystem::path& path) {
  const nlohmann::json document = read_json(path);
  const JsonValue root(document, path.string());
  root.check_document("workloads", kWorkloadVersion, {"version", "workloads", "tune"});
  Workload workload;
  std::map<std::string, Op> ops;
  for (const JsonValue& entry : root.at("workloads").some_items())
    read_entry(entry, path.parent_path(), ops, workload.items);
  if (const std::optional<JsonValue> tune = root.find("tune")) {
    for (const std::string& key : keys_of_tune_request()) {
      if (const std::optional<JsonValue> misplaced = tune->find(key))
        misplaced->fail("this belongs in the 'tune' of an entry of 'workloads'");
    }
    tune->allow_keys({"seconds"});
    workload.seconds = tune->at("seconds").real();
    if (*workload.seconds <= 0) tune->at("seconds").fail("expected a number above 0");
  }
  return workload;
}

std::vector<CallPattern> read_workload(const std::filesystem::path& path) {
  std::vector<CallPattern> patterns;
  for (WorkloadItem& item : read_tunable_workload(path).items)
    patterns.push_back(std::move(item.pattern));
  return patterns;
}

}  // namespace rowjit
