#include "config/schedule_json.hpp"

#include "choose/loads.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr std::array<std::string_view, 2> kRowsNames{"many", "few"};
constexpr std::int64_t kWidestEdge = std::int64_t{1} << 56;

int read_field(const ScheduleField& field, const JsonValue& value) {
  if (field.is_flag) return value.boolean() ? 1 : 0;
  if (!field.choices.empty()) return value.choice(field.choices);
  return static_cast<int>(value.integer(1, 1 << 20));
}

nlohmann::ordered_json range_json(std::int64_t first, std::int64_t last) {
  return {first, last == Bucket::kNoEnd ? nlohmann::ordered_json() : nlohmann::ordered_json(last)};
}

std::pair<std::int64_t, std::int64_t> read_range(const JsonValue& value, std::string_view what,
                                                 std::int64_t least) {
  const std::vector<JsonValue> ends = value.items();
  if (ends.size() != 2) value.fail(fmt::format("expected the first {} and the last", what));
  const std::int64_t first = ends[0].integer(least, kWidestEdge);
  return {first, ends[1].is_null()
                     ? Bucket::kNoEnd
                     : ends[1].integer(std::max<std::int64_t>(first, 1), kWidestEdge)};
}

}  // namespace

nlohmann::ordered_json to_json(const Schedule& schedule) {
  nlohmann::ordered_json object;
  for (const ScheduleField& field : schedule_fields()) {
    const int value = field.get(schedule);
    nlohmann::ordered_json& member = object[std::string(field.name)] = value;
    if (field.is_flag) member = value != 0;
    if (!field.choices.empty()) member = field.choices[value];
  }
  return object;
}

Schedule read_schedule(const JsonValue& value, const Signature& signature, const Bucket& bucket) {
  value.allow_keys(names_of(schedule_fields()));
  Schedule schedule;
  for (const ScheduleField& field : std::span(schedule_fields()).first(kFirstScheduleFields))
    field.set(schedule, read_field(field, value.at(std::string(field.name))));
  // Where the later fields are left out, they are what version 1 implied.
  schedule = with_usual_loads(schedule, signature, bucket);
  schedule.across_rows = schedule.strategy == Strategy::columns ||
                         (schedule.strategy == Strategy::split && schedule.rows_per_block > 1);
  for (const ScheduleField& field : std::span(schedule_fields()).subspan(kFirstScheduleFields)) {
    if (const auto given = value.find(std::string(field.name)))
      field.set(schedule, read_field(field, *given));
  }
  return schedule;
}

ScheduleFilter read_filter(const JsonValue& value, bool takes_lists) {
  value.allow_keys(names_of(schedule_fields()));
  ScheduleFilter filter;
  for (std::size_t i = 0; i < kScheduleFields; ++i) {
    const ScheduleField& field = schedule_fields()[i];
    const std::optional<JsonValue> given = value.find(std::string(field.name));
    if (!given) continue;
    for (const JsonValue& item :
         takes_lists && given->is_array() ? given->some_items() : std::vector{*given})
      filter.allowed[i].push_back(read_field(field, item));
  }
  return filter;
}

nlohmann::ordered_json to_json(const Bucket& bucket) {
  nlohmann::ordered_json object{{"widths", range_json(bucket.first_width, bucket.last_width)},
                                {"layout", name_of(bucket.layout)},
                                {"dense", bucket.is_dense},
                                {"rows", kRowsNames[bucket.few_rows ? 1 : 0]}};
  if (bucket.names_rows()) object["rows"] = range_json(bucket.rows.first, bucket.rows.last);
  if (bucket.arrangement != Arrangement::any)
    object["arrangement"] = kArrangementNames.at(static_cast<std::size_t>(bucket.arrangement));
  if (bucket.volume != Volume::any)
    object["volume"] = kVolumeNames.at(static_cast<std::size_t>(bucket.volume));
  return object;
}

Bucket read_bucket(const JsonValue& value) {
  Bucket bucket;
  std::tie(bucket.first_width, bucket.last_width) = read_range(value.at("widths"), "width", 0);
  bucket.layout = static_cast<Layout>(value.at("layout").choice(kLayoutNames));
  bucket.is_dense = value.at("dense").boolean();
  if (bucket.is_dense && bucket.layout > Layout::contiguous)
    value.at("dense").fail("only aligned and contiguous rows can be dense");
  if (const JsonValue rows = value.at("rows"); rows.is_array()) {
    std::tie(bucket.rows.first, bucket.rows.last) = read_range(rows, "number of rows", 1);
  } else {
    bucket.few_rows = rows.choice(kRowsNames) == 1;
  }
  if (const auto given = value.find("arrangement")) {
    bucket.arrangement = static_cast<Arrangement>(given->choice(kArrangementNames));
    if (std::ranges::count(arrangements_of(bucket.layout), bucket.arrangement) == 0)
      given->fail(fmt::format("calls of the layout {} never have this", name_of(bucket.layout)));
  }
  if (const auto given = value.find("volume")) {
    bucket.volume = static_cast<Volume>(given->choice(kVolumeNames));
    if (bucket.volume != Volume::any && bucket.names_rows())
      given->fail("a record with a range of rows has no volume");
  }
  return bucket;
}

std::string suggest_schedule(const ScheduleFilter& wanted, const std::vector<Schedule>& legal) {
  const std::optional<Schedule> nearest = wanted.nearest(legal);
  return nearest ? "the nearest that is legal is " + to_json(*nearest).dump()
                 : "no schedule serves all these widths";
}

}  // namespace rowjit
