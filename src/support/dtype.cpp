#include "support/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr bool has_row_for_each_number() {
  for (std::size_t i = 0; i < kDTypes.size(); ++i) {
    if (static_cast<std::size_t>(kDTypes[i].dtype) != i) return false;
  }
  return true;
}
static_assert(has_row_for_each_number());
static_assert(std::endian::native == std::endian::little);

int exponent_bias(const DTypeFacts& facts) { return (1 << (facts.exponent_bits - 1)) - 1; }

unsigned sign_bit(const DTypeFacts& facts) {
  return 1U << (facts.exponent_bits + facts.fraction_bits);
}

// A power of two with no sign. Its lowest exponent is a number, and its highest is NaN.
bool is_exponent_alone(const DTypeFacts& facts) { return facts.fraction_bits == 0; }

// The exponent that scales the significand: subnormals share that of the smallest normal.
int exponent_of(const DTypeFacts& facts, double value) {
  return std::max(std::ilogb(value), (is_exponent_alone(facts) ? 0 : 1) - exponent_bias(facts));
}

double decode(const DTypeFacts& facts, unsigned bits) {
  const int bias = exponent_bias(facts);
  const unsigned implicit_one = 1U << facts.fraction_bits;
  const unsigned fraction = bits % implicit_one;
  const int field = static_cast<int>(bits % sign_bit(facts) / implicit_one);
  double magnitude = 0;
  if (field == 2 * bias + 1 && (facts.has_infinity || fraction == implicit_one - 1)) {
    magnitude = facts.has_infinity && fraction == 0 ? std::numeric_limits<double>::infinity()
                                                    : std::nan("");
  } else if (is_exponent_alone(facts)) {
    magnitude = std::ldexp(1.0, field - bias);
  } else {
    magnitude = std::ldexp(fraction + (field > 0 ? implicit_one : 0),
                           std::max(field, 1) - bias - facts.fraction_bits);
  }
  return bits >= sign_bit(facts) ? -magnitude : magnitude;
}

// Straight from double: going through float would round twice.
unsigned encode(const DTypeFacts& facts, double value) {
  const int bias = exponent_bias(facts);
  const int infinity = (2 * bias + 1) << facts.fraction_bits;
  const unsigned sign = std::signbit(value) && !is_exponent_alone(facts) ? sign_bit(facts) : 0;
  double size = std::abs(value);
  if (saturates(facts.dtype)) {
    if (std::isnan(value)) return sign_bit(facts) - 1;
    const double least = is_exponent_alone(facts) ? decode(facts, 0) : 0;
    size = std::clamp(size, least, largest_finite(facts.dtype));
  }
  if (std::isnan(value)) return infinity | 1 << (facts.fraction_bits - 1) | sign;
  const int exponent = exponent_of(facts, size);
  if (exponent > bias && facts.has_infinity) return infinity | sign;
  // A significand that rounds up to the next power of two carries into the exponent field.
  const double significand = std::nearbyint(std::ldexp(size, facts.fraction_bits - exponent));
  return (((exponent + bias - 1) << facts.fraction_bits) + static_cast<int>(significand)) | sign;
}

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void write(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

}  // namespace

void fail_dtype(DType dtype) {
  fail_input("{} is not the number of a dtype", static_cast<int>(dtype));
}

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  const std::string wanted = lower_case(name);
  for (const DTypeFacts& facts : kDTypes) {
    const bool is_alias = !wanted.empty() && std::ranges::count(facts.aliases, wanted) > 0;
    if (facts.name == wanted || facts.long_name == wanted || is_alias) return facts.dtype;
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view name) {
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  fail_input("unknown dtype {}; {}", quote(name), suggest(name, names_of(kDTypes)));
}

std::int64_t load_integer(DType dtype, const void* address) {
  std::int64_t value = 0;
  std::memcpy(&value, address, size_of(dtype));
  const DTypeFacts::Family family = facts_of(dtype).family;
  if (family == DTypeFacts::Family::boolean) return value != 0 ? 1 : 0;
  const auto spare_bits = 64 - 8 * size_of(dtype);
  return family == DTypeFacts::Family::signed_integer ? value << spare_bits >> spare_bits : value;
}

void store_integer(DType dtype, void* address, std::int64_t value) {
  if (facts_of(dtype).family == DTypeFacts::Family::boolean) value = value != 0 ? 1 : 0;
  std::memcpy(address, &value, size_of(dtype));
}

double load_real(DType dtype, const void* address) {
  if (dtype == DType::f64) return read<double>(address);
  if (dtype == DType::f32) return read<float>(address);
  unsigned bits = 0;
  std::memcpy(&bits, address, size_of(dtype));
  return decode(facts_of(dtype), bits);
}

void store_real(DType dtype, void* address, double value) {
  if (dtype == DType::f64) return write(address, value);
  if (dtype == DType::f32) return write(address, static_cast<float>(value));
  const unsigned bits = encode(facts_of(dtype), value);
  std::memcpy(address, &bits, size_of(dtype));
}

double round_to(DType dtype, double value) {
  if (!is_float(dtype)) {
    const double largest = largest_finite(dtype);
    const bool is_signed = facts_of(dtype).family == DTypeFacts::Family::signed_integer;
    const double held = std::clamp(std::nearbyint(value), is_signed ? -largest - 1 : 0, largest);
    return std::isnan(value) ? 0 : held + 0.0;  // An integer has no negative zero.
  }
  std::uint64_t stored = 0;
  store_real(dtype, &stored, value);
  return load_real(dtype, &stored);
}

double value_below(DType dtype, double value) {
  const double near = round_to(dtype, value);
  if (near < value) return near;
  // Under a power of two the values lie twice as close.
  return near -
         unit_in_last_place(dtype, std::nextafter(near, -std::numeric_limits<double>::infinity()));
}

double smallest_normal(DType dtype) { return std::ldexp(1.0, 1 - exponent_bias(facts_of(dtype))); }

double largest_finite(DType dtype) {
  const DTypeFacts& facts = facts_of(dtype);
  if (!is_float(dtype)) {
    const bool is_signed = facts.family == DTypeFacts::Family::signed_integer;
    return std::ldexp(1.0, 8 * static_cast<int>(size_of(dtype)) - (is_signed ? 1 : 0)) - 1;
  }
  if (!facts.has_infinity) return decode(facts, sign_bit(facts) - 2);
  return std::ldexp(2 - std::ldexp(1.0, -facts.fraction_bits), exponent_bias(facts));
}

double unit_in_last_place(DType dtype, double value) {
  const DTypeFacts& facts = facts_of(dtype);
  return std::ldexp(1.0, exponent_of(facts, value) - facts.fraction_bits);
}

}  // namespace rowjit
