#include "cli/npy.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <optional>

#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/shape.hpp"
#include "support/text.hpp"

namespace rowjit::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kHeaderAlignment = 64;
constexpr std::size_t kLongestHeader = std::size_t{1} << 20;

// Gives the next bytes: as many as are asked for, or all that are left.
using Take = std::function<std::string(std::size_t)>;

struct Header {
  DType dtype = DType::f32;
  bool is_big_endian = false;
  bool is_fortran_order = false;
  Dims shape;
};

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::vector<std::string> missing{"descr", "fortran_order", "shape"};
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      if (std::erase(missing, key) == 0) {
        fail_input("its header has the unknown or repeated key {}", quote(key));
      }
      expect(":");
      if (key == "descr") read_type();
      if (key == "fortran_order") read_order();
      if (key == "shape") read_shape();
      if (!accept(",") && !rest_.starts_with('}')) fail_syntax("',' or '}'");
    }
    if (!missing.empty()) fail_input("its header lacks the key '{}'", missing.front());
    if (!trim(rest_).empty()) fail_syntax("its end");
    return header_;
  }

 private:
  [[noreturn]] void fail_syntax(std::string_view wanted) const {
    fail_input("its header is damaged: expected {} at {}", wanted, quote(rest_.substr(0, 20)));
  }

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_syntax(quote(token));
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view string() {
    const std::string_view mark = accept("\"") ? "\"" : "'";
    if (mark == "'") expect(mark);
    const std::string_view text = take(rest_.find(mark));
    expect(mark);
    return text;
  }

  void read_type() {
    if (accept("[")) fail_input("it holds records; save one field as an array of its own");
    const std::string_view descr = string();
    const std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
    if (code.starts_with('O')) {
      fail_input(
          "it holds pickled Python objects, which are never loaded; save an array of numbers");
    }
    const auto* known = std::ranges::find(kDTypes, code, &DTypeFacts::npy_code);
    if (known == kDTypes.end()) {
      fail_input("its dtype {} is none of {}; convert it with astype()", quote(descr),
                 join(names_of(kDTypes), ", "));
    }
    header_.dtype = known->dtype;
    header_.is_big_endian = descr.starts_with('>');
  }

  void read_order() {
    header_.is_fortran_order = accept("True");
    if (!header_.is_fortran_order && !accept("False")) fail_syntax("True or False");
  }

  void read_shape() {
    expect("(");
    while (!accept(")")) {
      const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      const std::optional<std::int64_t> size = parse_number<std::int64_t>(digits);
      if (!size) fail_syntax("a size");
      take(digits.size());
      header_.shape.push_back(*size);
      accept("L");  // Python 2 marked long integers.
      if (!accept(",") && !rest_.starts_with(')')) fail_syntax("',' or ')'");
    }
  }

  std::string_view rest_;
  Header header_;
};

// The text that follows the magic string and the version.
std::string take_header(const Take& take_some) {
  const std::string magic = take_some(kMagic.size());
  if (magic.empty()) fail_input("it is empty");
  if (magic.starts_with("PK")) fail_input("it is a .npz archive; save one array with numpy.save");
  if (magic != kMagic) fail_input("it does not start as a .npy file does");
  const auto take = [&](std::size_t count) {
    std::string taken = take_some(count);
    if (taken.size() < count) fail_input("it ends within its header");
    return taken;
  };
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) fail_input("its format version {} is not 1, 2 or 3", version);
  const std::string field = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  if (length > kLongestHeader) fail_input("its header is damaged: it claims {} bytes", length);
  return take(length);
}

void copy_from_fortran_order(std::string_view data, Array& array) {
  const std::size_t size = size_of(array.dtype);
  for (std::size_t to = 0; to < array.bytes.size() / size; ++to) {
    std::size_t from = 0;
    std::size_t rest = to;
    for (std::size_t axis = array.shape.size(); axis-- > 0;) {
      const auto extent = static_cast<std::size_t>(array.shape[axis]);
      from = from * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&array.bytes[to * size], &data[from * size], size);
  }
}

Array take_array(const Take& take, std::optional<DType> expected) {
  const std::string text = take_header(take);
  Header header = HeaderParser(text).parse();
  const bool is_expected =
      expected && facts_of(*expected).npy_code == facts_of(header.dtype).npy_code;
  if (is_expected) header.dtype = *expected;
  if (!is_numpys_own(header.dtype) && !is_expected) {
    fail_input("its dtype '{0}' does not say what the bytes are; if they are {1}, give --dtype {1}",
               facts_of(header.dtype).npy_code, name_of(header.dtype));
  }
  const std::size_t bytes = byte_count(header.dtype, header.shape);
  const std::string contents = take(bytes);
  if (const bool has_more = !take(1).empty(); has_more || contents.size() < bytes) {
    fail_input("its header promises {} bytes for {} {}, but {} follow", bytes,
               name_of(header.dtype), to_string(header.shape),
               has_more ? "more" : std::to_string(contents.size()));
  }
  Array array = zeros(header.dtype, header.shape);
  if (header.is_fortran_order) {
    copy_from_fortran_order(contents, array);
  } else if (bytes > 0) {
    std::memcpy(array.bytes.data(), contents.data(), bytes);
  }
  if (header.is_big_endian) {
    const std::size_t size = size_of(array.dtype);
    for (std::byte* at = array.bytes.data(); at != array.bytes.data() + bytes; at += size) {
      std::reverse(at, at + size);
    }
  }
  return array;
}

}  // namespace

Array parse_npy(std::string_view contents, std::optional<DType> expected) {
  const auto take = [&](std::size_t count) {
    const std::string_view taken = contents.substr(0, count);
    contents.remove_prefix(taken.size());
    return std::string(taken);
  };
  return take_array(take, expected);
}

Array read_npy(const std::string& path, std::optional<DType> expected) {
  FileReader file(path);
  try {
    return take_array([&](std::size_t count) { return file.take(count); }, expected);
  } catch (const Error& error) {
    throw Error(error.cause(),
                fmt::format("cannot read {} as .npy: {}", quote(path), error.what()));
  }
}

std::string npy_header(const Array& array) {
  std::string sizes;
  for (const std::int64_t size : array.shape) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                 facts_of(array.dtype).npy_code, sizes);
  const std::size_t prefix = kMagic.size() + 4;
  text.resize(round_up(prefix + text.size() + 1, kHeaderAlignment) - prefix, ' ');
  text.back() = '\n';
  const auto low = static_cast<char>(text.size() % 256);
  const auto high = static_cast<char>(text.size() / 256);
  return std::string(kMagic) + std::string{1, 0, low, high} + text;
}

}  // namespace rowjit::cli
