#include "rowjit/op.hpp"

#include "ir/print.hpp"
#include "ops/definition.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {

std::vector<Setting> settings_of(const Program& program) {
  std::vector<Setting> settings;
  for (const Param& param : program.params) settings.push_back({param.name, param.default_value});
  return settings;
}

const std::string& Op::name() const { return definition_->program.name; }

std::string Op::text() const { return print(definition_->program); }

Call& Call::bind(std::string_view operand, const Tensor& tensor) {
  const Program& program = op_.definition().program;
  for (std::size_t i = 0; i < program.operand_count(); ++i) {
    if (program.operand_name(i) == operand) {
      tensors_[i] = tensor;
      return *this;
    }
  }
  std::vector<std::string> names = names_of(program.inputs);
  for (const Output& output : program.outputs) names.push_back(output.name);
  fail_input("{} has no operand {}; {}", op_.name(), quote(operand), suggest(operand, names));
}

Call& Call::set(std::string_view setting, double value) {
  const std::vector<Setting>& settings = op_.definition().settings;
  for (std::size_t i = 0; i < settings.size(); ++i) {
    if (settings[i].name != setting) continue;
    if (settings[i].is_flag && value != 0 && value != 1) {
      fail_input("{}: {} is {}, but must be true or false (1 or 0)", op_.name(), setting, value);
    }
    settings_[i] = value;
    return *this;
  }
  fail_input("{} has no setting {}; {}", op_.name(), quote(setting),
             suggest(setting, names_of(settings)));
}

Call& Call::along(int axis) {
  axis_ = axis;
  return *this;
}

}  // namespace rowjit
