#include "config/tuning_json.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "choose/candidates.hpp"
#include "choose/heuristic.hpp"
#include "config/schedule_json.hpp"
#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "support/directory_lock.hpp"
#include "support/embedded.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr int kTuningVersion = 2;

GpuKind read_gpu(const JsonValue& value) {
  value.allow_keys({"name", "arch", "sm_count"});
  const std::string arch = value.at("arch").string();
  return {value.at("name").string(), value.at("arch").blame([&] { return parse_arch(arch); }),
          static_cast<int>(value.at("sm_count").integer(1, 1 << 16))};
}

// The key has the program's text and not its digest, so it outlives a change in how that is made.
TuningRecord read_key(const JsonValue& group) {
  group.allow_keys({"gpu", "op", "program", "dtypes", "records"});
  TuningRecord key;
  key.gpu = read_gpu(group.at("gpu"));
  std::string text;
  for (const JsonValue& line : group.at("program").some_items()) text += line.string() + "\n";
  const std::string name = group.at("op").string();
  key.program = group.at("program").blame(
      [&] { return std::make_shared<const Program>(parse_program(text, name, "program")); });
  key.signature.program = key.program.get();
  const std::vector<JsonValue> dtypes = group.at("dtypes").items();
  if (dtypes.size() != key.program->operand_count()) {
    group.at("dtypes").fail(
        fmt::format("expected one for each of the program's {} inputs and outputs",
                    key.program->operand_count()));
  }
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    const std::string dtype = dtypes[i].string();
    key.signature.dtypes[i] = dtypes[i].blame([&] { return parse_dtype(dtype); });
    if (key.signature.dtypes[i] == DType::f64) key.signature.compute = DType::f64;
  }
  return key;
}

TuningRecord read_record(TuningRecord record, const JsonValue& value) {
  value.allow_keys({"widths", "layout", "dense", "rows", "arrangement", "volume", "schedule",
                    "shapes", "before", "after", "request"});
  record.bucket = read_bucket(value);
  record.schedule = read_schedule(value.at("schedule"), record.signature, record.bucket);
  record.place = value.place();
  if (const std::optional<JsonValue> shapes = value.find("shapes")) {
    for (const JsonValue& shape : shapes->items()) {
      const std::vector<JsonValue> sizes = shape.items();
      if (sizes.size() != 2) shape.fail("expected the rows and the width");
      record.shapes.emplace_back(sizes[0].integer(0, Bucket::kNoEnd),
                                 sizes[1].integer(0, Bucket::kNoEnd));
    }
  }
  if (const auto before = value.find("before")) record.before = before->real();
  if (const auto after = value.find("after")) record.after = after->real();
  if (const auto request = value.find("request")) record.request = request->string();
  return record;
}

TuningRecords records_of(const nlohmann::json& document, const std::string& file) {
  const JsonValue root(document, file);
  if (root.find("workloads")) root.fail("this is a workload, and not a file of tuning records");
  root.check_document("tuning records", kTuningVersion, {"version", "tuned"});
  TuningRecords records;
  std::map<std::string, std::string> places;
  for (const JsonValue& group : root.at("tuned").items()) {
    const TuningRecord key = read_key(group);
    std::string name = to_string(key.gpu) + to_hex(key.program->digest);
    for (const DType dtype : key.signature.dtypes) name += name_of(dtype);
    for (const JsonValue& value : group.at("records").items()) {
      records.push_back(read_record(key, value));
      const auto [first, is_new] =
          places.emplace(name + to_string(records.back().bucket), value.place());
      if (!is_new) value.fail("this bucket already has a record: " + first->second);
    }
  }
  return records;
}

// On one line, with a space after each comma and colon.
std::string inline_text(const nlohmann::ordered_json& value) {
  if (!value.is_structured())
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  std::vector<std::string> parts;
  for (const auto& item : value.items())
    parts.push_back((value.is_object() ? "\"" + item.key() + "\": " : "") +
                    inline_text(item.value()));
  return value.is_object() ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

std::string key_text(const TuningRecord& record) {
  const Program& program = *record.signature.program;
  const std::string text = print(program);
  std::vector<std::string_view> dtypes;
  for (std::size_t i = 0; i < program.operand_count(); ++i)
    dtypes.push_back(name_of(record.signature.dtypes[i]));
  return fmt::format(
      "      \"gpu\": {},\n      \"op\": {},\n      \"program\": {},\n      \"dtypes\": {},\n",
      inline_text({{"name", record.gpu.name},
                   {"arch", fmt::format("sm_{}", record.gpu.arch)},
                   {"sm_count", record.gpu.sm_count}}),
      inline_text(program.name), inline_text(split(trim(text), '\n')), inline_text(dtypes));
}

// The bucket, the schedule and the timings have a line each, so that a diff shows which changed.
std::string record_text(const TuningRecord& record) {
  std::string bucket = inline_text(to_json(record.bucket));
  bucket.pop_back();
  const auto share = [](double value) { return std::round(value * 1e3) / 1e3; };
  nlohmann::ordered_json timings{
      {"shapes", record.shapes}, {"before", share(record.before)}, {"after", share(record.after)}};
  if (!record.request.empty()) timings["request"] = record.request;
  return fmt::format("        {},\n         \"schedule\": {},\n         {}", bucket,
                     inline_text(to_json(record.schedule)), inline_text(timings).substr(1));
}

std::string tuning_text(TuningRecords records, const std::string& schema) {
  std::ranges::stable_sort(records, {}, [](const TuningRecord& record) {
    const Bucket& bucket = record.bucket;
    return std::tuple(bucket.first_width, bucket.last_width, bucket.layout, !bucket.is_dense,
                      bucket.few_rows, bucket.arrangement, bucket.volume, bucket.rows);
  });
  std::map<std::string, std::vector<std::string>> by_key;
  for (const TuningRecord& record : records)
    by_key[key_text(record)].push_back(record_text(record));
  std::vector<std::string> groups;
  groups.reserve(by_key.size());
  for (const auto& [key, texts] : by_key) {
    groups.push_back(fmt::format("    {{\n{}      \"records\": [\n{}\n      ]\n    }}", key,
                                 join(texts, ",\n")));
  }
  return fmt::format("{{\n{}  \"version\": {},\n  \"tuned\": [\n{}\n  ]\n}}\n",
                     schema.empty() ? "" : "  \"$schema\": " + schema + ",\n", kTuningVersion,
                     join(groups, ",\n"));
}

}  // namespace

TuningRecords read_tuning(const std::filesystem::path& path) {
  return records_of(read_json(path), path.string());
}

const TuningRecords& builtin_tuning() {
  static const TuningRecords records = [] {
    TuningRecords all;
    for (const EmbeddedFile& file : tuned_files()) {
      const std::string name = fmt::format("built-in {}", file.name);
      for (TuningRecord& record : records_of(parse_json(file.text, name), name))
        all.push_back(std::move(record));
    }
    return all;
  }();
  return records;
}

void check_tuning(const std::filesystem::path& path) {
  for (const TuningRecord& record : read_tuning(path)) {
    const Target target = typical_target(record.gpu.arch, record.gpu.sm_count);
    if (is_legal(record.schedule, record.signature, record.bucket, target)) continue;
    const std::vector<Schedule> legal = ranked_schedules(record.signature, record.bucket, target);
    fail_input("{}.schedule: this is not legal for {} on {}; {}", record.place,
               to_string(record.bucket), target.arch_name(),
               suggest_schedule(ScheduleFilter::only(record.schedule), legal));
  }
}

TuningRecords merge_tuning(const std::filesystem::path& path, const TuningRecords& records,
                           const TuningRecords& removed) {
  std::error_code ignored;
  const std::filesystem::path file =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored);
  const DirectoryLock lock(file.parent_path(), digest_of(file.filename().string()).low,
                           std::chrono::seconds(60));
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored))
    fail_input("{} is not a file that records can be merged into", quote(path.string()));
  const bool is_new =
      !std::filesystem::exists(path, ignored) || std::filesystem::is_empty(path, ignored);
  const nlohmann::json document = is_new ? nlohmann::json() : read_json(path);
  TuningRecords all = is_new ? TuningRecords{} : records_of(document, path.string());
  std::map<Bucket, TuningRecords> by_bucket;
  for (TuningRecord& record : std::exchange(all, {}))
    by_bucket[record.bucket].push_back(std::move(record));
  for (const TuningRecord& record : removed) {
    std::erase_if(by_bucket[record.bucket], [&](const TuningRecord& old) {
      return old.has_key_of(record) && old.schedule == record.schedule;
    });
  }
  for (const TuningRecord& record : records) {
    TuningRecords& same = by_bucket[record.bucket];
    std::erase_if(same, [&](const TuningRecord& old) { return old.has_key_of(record); });
    same.push_back(record);
  }
  for (auto& [bucket, same] : by_bucket) std::ranges::move(same, std::back_inserter(all));
  // With nothing to add, the file stays as it is, and this only tries whether it could be written.
  PendingFile merged(
      path, {tuning_text(all, document.contains("$schema") ? document["$schema"].dump() : "")});
  if (is_new || !records.empty() || !removed.empty()) merged.commit();
  return all;
}

}  // namespace rowjit
