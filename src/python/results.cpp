#include "python/results.hpp"

#include <algorithm>

#include "ops/backward.hpp"
#include "ops/check.hpp"
#include "ops/symbolic.hpp"
#include "support/dtype.hpp"

namespace rowjit::python {

std::vector<std::string> usual_outputs(const Call& call) {
  const OpDefinition& op = call.op().definition();
  std::vector<std::string> names;
  Choices::Operands bound;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    bound[i] = CallAccess::tensor(call, i).has_value();
    if (i >= op.inputs.size() && !op.operand(i).is_on_request && is_usual_output(op, i, bound))
      names.push_back(op.operand(i).name);
  }
  return names;
}

std::vector<std::string> outputs_given_dtype(const OpDefinition& op,
                                             const std::vector<std::string>& wanted, DType dtype) {
  std::vector<std::string> names = wanted;
  std::erase_if(names, [&](const std::string& name) {
    const Operand& output = op.operand(op.operand_index(name));
    return output.dtype_rule != DTypeRule::widest || output.gradient_of || !is_wide_float(dtype);
  });
  if (const auto meant = operand_meant_by(op, dtype);
      meant && std::ranges::count(wanted, op.operand(*meant).name) > 0)
    return {op.operand(*meant).name};
  return names.empty() ? std::vector{wanted.front()} : names;
}

CallPattern as_called(CallPattern pattern, std::optional<DType> dtype) {
  const OpDefinition& op = pattern.call.op().definition();
  if (op.forward != nullptr) return pattern;
  Call call = pattern.at(smallest(pattern.shape));
  std::vector<std::string> names = pattern.operands;
  std::erase_if(names, [&](const auto& name) { return op.operand_index(name) < op.inputs.size(); });
  if (names.empty()) {
    names = usual_outputs(call);
    pattern.operands.insert(pattern.operands.end(), names.begin(), names.end());
  }
  for (const std::string& name :
       dtype ? outputs_given_dtype(op, names, *dtype) : std::vector<std::string>())
    pattern.dtypes.emplace(name, *dtype);
  if (!op.takes_shape_from_inputs()) return pattern;
  if (const auto meant = operand_meant_by(op, pattern.dtype);
      meant && std::ranges::count(names, op.operand(*meant).name) > 0)
    pattern.dtypes.emplace(op.operand(*meant).name, pattern.dtype);
  for (std::size_t i = op.inputs.size(); i < op.operand_count(); ++i) CallAccess::unbind(call, i);
  for (const std::string& name : names)
    pattern.dtypes.emplace(name, output_named(call, name).dtype);
  return pattern;
}

}  // namespace rowjit::python
