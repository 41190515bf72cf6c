// The op table, as the manual's reference page or as JSON.
#include <fmt/core.h>

#include "ops/table.hpp"
#include "report/json_output.hpp"
#include "report/reports.hpp"
#include "support/dtype.hpp"
#include "support/text.hpp"

namespace rowjit::report {
namespace {

std::vector<std::string> dtype_names(const std::vector<DType>& dtypes) {
  std::vector<std::string> names;
  names.reserve(dtypes.size());
  for (const DType dtype : dtypes) names.emplace_back(name_of(dtype));
  return names;
}

Json default_of(const Setting& setting) {
  if (!setting.default_value) return nullptr;
  const double value = real_value(*setting.default_value);
  if (setting.kind == Setting::Kind::choice)
    return setting.choices[static_cast<std::size_t>(value)];
  if (setting.kind == Setting::Kind::integer) return *integer_value(*setting.default_value);
  return setting.kind == Setting::Kind::flag ? Json(value != 0) : Json(value);
}

Json range_json(const CountRange& range) {
  return {range.least, range.most == CountRange{}.most ? Json() : Json(range.most)};
}

std::string size_rules_text(const Operand& operand) {
  std::string text;
  if (operand.extent != Extent::element)
    text += fmt::format(", one value a {}", name_of(operand.extent));
  if (operand.extent == Extent::group)
    text += operand.group > 0 ? fmt::format(" of {}", operand.group) : " or row";
  if (operand.extent == Extent::pick)
    text += " of " + (operand.picks > 0 ? std::to_string(operand.picks) : operand.picks_setting);
  if (operand.is_table())
    text += fmt::format(", {}a table of which `{}` chooses an entry",
                        operand.needs_no_index ? "or " : "", operand.index);
  if (operand.is_leading) text += ", with a leading range";
  if (operand.parts > 1) text += operand.is_leading ? " in two parts" : ", in two parts";
  if (!operand.second_input.empty()) text += " without `" + operand.second_input + "`";
  if (operand.is_reduced) text += " or, with a reduction, a single one";
  if (operand.ranks != CountRange{}) text += ", of rank " + to_string(operand.ranks);
  if (operand.elements != CountRange{}) text += ", of " + to_string(operand.elements) + " elements";
  return text;
}

Json operands_json(const std::vector<Operand>& operands) {
  Json list = Json::array();
  for (const Operand& operand : operands) {
    list.push_back({{"name", operand.name},
                    {"dtypes", dtype_names(operand.dtypes)},
                    {"one_value_for", name_of(operand.extent)},
                    {"ranks", range_json(operand.ranks)},
                    {"elements", range_json(operand.elements)},
                    {"optional", operand.is_optional}});
  }
  return list;
}

Json op_json(const OpDefinition& op) {
  Json entry{{"name", op.name},
             {"summary", op.summary},
             {"inputs", operands_json(op.inputs)},
             {"outputs", operands_json(op.outputs)},
             {"settings", Json::array()},
             {"dtype_combinations", Json::array()}};
  for (const Setting& setting : op.settings) {
    if (setting.derive != nullptr) continue;
    entry["settings"].push_back({{"name", setting.name}, {"default", default_of(setting)}});
    if (!setting.choices.empty()) entry["settings"].back()["choices"] = setting.choices;
  }
  for (const std::vector<DType>& dtypes : dtype_combinations(op)) {
    entry["dtype_combinations"].push_back(dtype_names(dtypes));
  }
  return entry;
}

std::string dtypes_text(const Operand& operand, bool is_input, const Operand& first) {
  std::string own = join(dtype_names(operand.dtypes), ", ");
  std::string of_first = "the dtype of `" + first.name + "`";
  if (&operand == &first) return own;
  if (operand.dtype_rule == DTypeRule::own && !is_input && is_float(operand.dtypes.back()) &&
      operand.dtypes.size() > 1)
    return fmt::format("{}; by default {}", own, name_of(operand.dtypes.back()));
  if (operand.dtype_rule == DTypeRule::own) return own;
  if (operand.dtype_rule == DTypeRule::compute) return "f32, or f64 if `" + first.name + "` is";
  if (operand.has_call_dtype()) return of_first;
  return is_input ? own : own + "; by default " + of_first;
}

}  // namespace

std::string rules_text(const OpDefinition& op) {
  std::string text;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const Operand& operand = op.operand(i);
    text += fmt::format("- {}{} `{}`{}: {}\n", operand.is_optional ? "optional " : "",
                        i < op.inputs.size() ? "input" : "output", operand.name,
                        size_rules_text(operand),
                        dtypes_text(operand, i < op.inputs.size(), op.operand(op.dtype_leader())));
  }
  for (const Setting& setting : op.settings) {
    if (setting.derive != nullptr) continue;
    text += fmt::format(
        "- setting `{}`: {}{}\n", setting.name,
        setting.choices.empty() ? "" : join(setting.choices, ", ") + "; ",
        setting.default_value ? default_of(setting).dump() + " by default" : "required");
  }
  return text;
}

std::string op_reference(bool as_json) {
  Json document{{"ops", Json::array()}};
  std::string text = "# Built-in ops\n\nAs `rowjit ops` lists them.\n";
  for (const Op& op : builtin_ops()) {
    document["ops"].push_back(op_json(op.definition()));
    text += fmt::format("\n## {}\n\n{}\n\n{}", op.name(), op.definition().summary,
                        rules_text(op.definition()));
  }
  return as_json ? json_text(document) : text;
}

std::string op_page(const Op& op, bool as_json) {
  const OpDefinition& definition = op.definition();
  if (as_json) {
    Json entry = op_json(definition);
    entry["program"] = op.text();
    return json_text({{"ops", Json::array({entry})}});
  }
  std::string text = fmt::format("{}\n\n", op.name());
  if (!definition.summary.empty()) text += fmt::format("{}\n\n", definition.summary);
  text += rules_text(definition) + "\nIts program, with only the inputs that it needs:\n\n";
  const std::string program = op.text();
  for (const std::string_view line : split(trim(program), '\n'))
    text += fmt::format("  {}\n", line);
  return text;
}

}  // namespace rowjit::report
