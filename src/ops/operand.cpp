#include "ops/operand.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/dtype.hpp"
#include "support/text.hpp"

namespace rowjit {

std::string to_string(const CountRange& range) {
  if (range.least == range.most) return std::to_string(range.least);
  if (range.most == CountRange{}.most) return fmt::format("at least {}", range.least);
  if (range.least == 0) return fmt::format("at most {}", range.most);
  return fmt::format("{} to {}", range.least, range.most);
}

DType Operand::default_dtype(DType of_call) const {
  if (dtype_rule == DTypeRule::own) return dtypes.back();
  return dtype_rule == DTypeRule::compute ? compute_type_of(of_call) : of_call;
}

bool Operand::allows(DType dtype, DType of_call) const {
  return std::ranges::count(dtypes, dtype) > 0 &&
         (dtype_rule == DTypeRule::own || has_any_dtype() || dtype == default_dtype(of_call));
}

std::string either_of(const std::vector<DType>& dtypes) {
  std::vector<std::string> names(dtypes.size());
  std::ranges::transform(dtypes, names.begin(), [](DType dtype) { return name_of(dtype); });
  return join(names, " or ");
}

double real_value(const Scalar& scalar) {
  return std::visit([](auto value) { return static_cast<double>(value); }, scalar);
}

std::optional<std::int64_t> integer_value(const Scalar& scalar) {
  if (const auto* integer = std::get_if<std::int64_t>(&scalar)) return *integer;
  if (const auto* large = std::get_if<std::uint64_t>(&scalar))
    return *large >> 63 == 0 ? std::optional(static_cast<std::int64_t>(*large)) : std::nullopt;
  const double real = std::get<double>(scalar);
  if (real != std::floor(real) || real < -0x1p63 || real >= 0x1p63) return std::nullopt;
  return static_cast<std::int64_t>(real);
}

}  // namespace rowjit
