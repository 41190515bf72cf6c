#include "bench/costs/timings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "choose/planning.hpp"
#include "schedule/filter.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace rowjit::costs {
namespace {

template <class Number>
Number number_in(const std::string& word) {
  const std::optional<Number> number = parse_number<Number>(word);
  if (!number || !(*number >= 0)) fail_input("expected a number, but found {}", quote(word));
  return *number;
}

// Those after the colon, which must follow so many words.
template <class Number>
std::vector<Number> numbers_after(const std::vector<std::string>& words, std::size_t count) {
  if (words.size() <= count || words[count] != ":")
    fail_input("expected {} words and then a colon", count);
  std::vector<Number> numbers;
  for (std::size_t i = count + 1; i < words.size(); ++i)
    numbers.push_back(number_in<Number>(words[i]));
  return numbers;
}

Case case_in(const std::vector<std::string>& words) {
  const auto rows = numbers_after<std::int64_t>(words, 6);
  if (rows.empty() || std::ranges::count(rows, 0) > 0) fail_input("a case needs some rows");
  return {words[1],
          parse_dtype(words[2]),
          words[3],
          number_in<std::int64_t>(words[4]),
          number_in<std::int64_t>(words[5]),
          rows};
}

Timing timing_in(const std::vector<std::string>& words, const Case& calls) {
  Timing timing{{}, numbers_after<double>(words, kScheduleFields)};
  // A run that crashes leaves its last line unfinished.
  if (timing.microseconds.size() != calls.rows.size()) timing.microseconds.clear();
  for (std::size_t i = 0; i < kScheduleFields; ++i) {
    const ScheduleField& field = schedule_fields()[i];
    const auto choice = std::ranges::find(field.choices, words[i]);
    if (!field.choices.empty() && choice == field.choices.end())
      fail_input("{} is not a value of {}", quote(words[i]), field.name);
    field.set(timing.schedule, field.choices.empty()
                                   ? number_in<int>(words[i])
                                   : static_cast<int>(choice - field.choices.begin()));
  }
  return timing;
}

}  // namespace

std::vector<TimedCase> read_timings(const std::filesystem::path& path) {
  std::vector<TimedCase> cases;
  std::istringstream text(as_utf8(read_file(path), path.string()));
  std::size_t current = 0;
  std::string line;
  for (int number = 1; std::getline(text, line); ++number) {
    std::istringstream stream(line.substr(0, line.find('#')));
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    if (words.empty()) continue;
    try {
      if (words[0] == "case") {
        const Case calls = case_in(words);
        current = std::ranges::find(cases, calls, &TimedCase::calls) - cases.begin();
        if (current == cases.size()) cases.push_back({calls});
      } else {
        if (cases.empty()) fail_input("a schedule must follow a case");
        cases[current].timings.push_back(timing_in(words, cases[current].calls));
      }
    } catch (const Error& error) {
      fail_input("{}:{}: {}", path.string(), number, error.what());
    }
  }
  return cases;
}

std::string to_fields(const Schedule& schedule) {
  std::string text;
  for (const ScheduleField& field : schedule_fields()) {
    const int value = field.get(schedule);
    text += field.choices.empty() ? std::to_string(value) : std::string(field.choices[value]);
    text += ' ';
  }
  return text + ':';
}

std::string to_line(const Case& calls) {
  return fmt::format("case {} {} {} {} {} : {}", calls.op, name_of(calls.dtype), calls.view,
                     calls.width, calls.inner, fmt::join(calls.rows, " "));
}

Bucket bucket_of(const Case& calls, std::int64_t rows, const Target& target) {
  return Planning(target).bucket_of(problem_of(calls, rows));
}

}  // namespace rowjit::costs
