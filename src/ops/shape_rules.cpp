#include "ops/shape_rules.hpp"

#include <algorithm>
#include <cmath>

#include "support/dtype.hpp"
#include "support/error.hpp"
#include "support/shape.hpp"

namespace rowjit {
namespace {

// Shapes meet at their last axes, and a size of 1 stretches.
std::optional<Dims> broadcast(const Dims& a, const Dims& b) {
  Dims longer = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    std::int64_t& size = longer[longer.size() - shorter.size() + i];
    if (size != shorter[i] && size != 1 && shorter[i] != 1) return std::nullopt;
    if (size == 1) size = shorter[i];
  }
  return longer;
}

Dims broadcast_shape(const Call& call) {
  const OpDefinition& op = call.op().definition();
  Dims whole;
  for (std::size_t i = 0; i < (op.inputs.empty() ? op.operand_count() : op.inputs.size()); ++i) {
    const std::optional<Tensor>& tensor = CallAccess::tensor(call, i);
    if (!tensor || op.operand(i).extent != Extent::element) continue;
    if (whole.empty() || whole == tensor->shape) {
      whole = tensor->shape;
      continue;
    }
    const std::optional<Dims> both = broadcast(whole, tensor->shape);
    if (!both) {
      fail_input("{}: the shape {} of '{}' does not broadcast with {}", op.name,
                 to_string(tensor->shape), op.operand(i).name, to_string(whole));
    }
    whole = *both;
    element_count(whole);
  }
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    const std::optional<Tensor>& tensor = CallAccess::tensor(call, i);
    if (!tensor || op.inputs[i].extent != Extent::row) continue;
    if (const Dims rows = shape_of_operand(call, i, whole, 1);
        broadcast(rows, tensor->shape) != rows) {
      fail_input("{}: '{}' has one value a row, so its shape {} must broadcast to {}", op.name,
                 op.inputs[i].name, to_string(tensor->shape), to_string(rows));
    }
  }
  return whole;
}

Dims range_shape(const Call& call, DType dtype) {
  const OpDefinition& op = call.op().definition();
  // A long double holds every 64-bit integer, and their differences.
  const auto setting = [&](std::string_view name) -> long double {
    const Scalar value = CallAccess::setting(call, op.setting_index(name));
    if (is_float(dtype)) return real_value(value);
    const std::optional<std::int64_t> integer = integer_value(value);
    if (!integer) {
      fail_input("{}: {} is {}, but must be an integer for {}", op.name, name, real_value(value),
                 name_of(dtype));
    }
    return *integer;
  };
  const long double start = setting("start");
  const long double end = setting("end");
  const long double step = setting("step");
  if (step == 0 || (end - start) * step < 0) {
    fail_input("{}: a step of {} never gets from {} to {}", op.name, step, start, end);
  }
  const long double count = is_float(dtype)
                                ? std::ceil((double(end) - double(start)) / double(step))
                                : std::round((end - start - std::fmod(end - start, step)) / step) +
                                      (std::fmod(end - start, step) != 0 ? 1 : 0);
  if (count > 0x1p56) fail_input("{}: {} values are more than the limit of 2^56", op.name, count);
  const long double last = start + (count - 1) * step;
  if (dtype == DType::i32 && count > 0 &&
      (std::min(start, last) < -0x1p31 || std::max(start, last) >= 0x1p31)) {
    fail_input("{}: the values from {} to {} do not fit i32; use i64", op.name, start, last);
  }
  return {static_cast<std::int64_t>(count)};
}

}  // namespace

std::size_t checked_axis(const Call& call, std::size_t rank) {
  const int axes = std::max(static_cast<int>(rank), 1);
  if (call.axis() < -axes || call.axis() >= axes) {
    fail_input("{}: axis {} is out of range for rank {}; the valid range is [{}, {}]",
               call.op().name(), call.axis(), rank, -axes, axes - 1);
  }
  return call.axis() < 0 ? call.axis() + axes : call.axis();
}

Dims shape_of_call(const Call& call, DType dtype) {
  const bool is_range = call.op().definition().shape_rule == ShapeRule::range;
  const Dims shape = is_range ? range_shape(call, dtype) : broadcast_shape(call);
  checked_axis(call, shape.size());
  return shape;
}

bool keeps_axis(const Call& call) {
  const std::vector<Setting>& settings = call.op().definition().settings;
  for (std::size_t i = 0; i < settings.size(); ++i) {
    if (settings[i].kind == Setting::Kind::flag && settings[i].name == kKeepdim) {
      return real_value(CallAccess::setting(call, i)) != 0;
    }
  }
  return false;
}

}  // namespace rowjit
