// rowjit ops: the op table, as the manual's reference page or as JSON.
#include <fmt/core.h>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/json_output.hpp"
#include "ops/definition.hpp"
#include "ops/table.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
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
  return setting.kind == Setting::Kind::flag ? Json(value != 0) : Json(value);
}

Json range_json(const CountRange& range) {
  return {range.least, range.most == CountRange{}.most ? Json() : Json(range.most)};
}

std::string size_rules_text(const Operand& operand) {
  std::string text;
  if (operand.extent != Extent::element)
    text += fmt::format(", one value a {}", name_of(operand.extent));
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
    entry["settings"].push_back({{"name", setting.name}, {"default", default_of(setting)}});
  }
  for (const std::vector<DType>& dtypes : dtype_combinations(op)) {
    entry["dtype_combinations"].push_back(dtype_names(dtypes));
  }
  return entry;
}

std::string op_text(const OpDefinition& op) {
  std::string text = fmt::format("\n## {}\n\n{}\n\n", op.name, op.summary);
  std::string leader;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const Operand& operand = op.operand(i);
    const bool follows = operand.has_call_dtype && !leader.empty();
    text += fmt::format(
        "- {}{} `{}`{}: {}\n", operand.is_optional ? "optional " : "",
        i < op.inputs.size() ? "input" : "output", operand.name, size_rules_text(operand),
        follows ? "the dtype of `" + leader + "`" : join(dtype_names(operand.dtypes), ", "));
    if (operand.has_call_dtype && leader.empty()) leader = operand.name;
  }
  for (const Setting& setting : op.settings) {
    text += fmt::format(
        "- setting `{}`: {}\n", setting.name,
        setting.default_value ? default_of(setting).dump() + " by default" : "required");
  }
  return text;
}

}  // namespace

void ops_command(bool json) {
  Json document{{"ops", Json::array()}};
  std::string text = "# Built-in ops\n\nAs `rowjit ops` lists them.\n";
  for (const Op& op : builtin_ops()) {
    document["ops"].push_back(op_json(op.definition()));
    text += op_text(op.definition());
  }
  print_result(json ? json_text(document) : text);
}

}  // namespace rowjit::cli
