#include "cli/npy.hpp"

#include <algorithm>
#include <cstring>

#include "common/test.hpp"

namespace rowjit::test {
namespace {

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length{static_cast<char>(header.size()), 0, 0, 0};
  length.resize(version == 1 ? 2 : 4);
  return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

std::string header(const std::string& descr, const std::string& shape, bool is_fortran = false) {
  return "{'descr': " + descr + ", 'fortran_order': " + (is_fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }  \n";
}

std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::string bytes_of(const cli::Array& array) {
  return {reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size()};
}

}  // namespace

TEST_CASE("every form of .npy reads as the same array") {
  const std::string data = bytes_of({1, 2, 3, 4, 5, 6});
  std::string swapped = bytes_of({6, 5, 4, 3, 2, 1});
  std::ranges::reverse(swapped);
  for (const std::string& file :
       {npy(header("'<f4'", "(2, 3)"), data), npy(header("'<f4'", "(2, 3)"), data, 2),
        npy(header("'=f4'", "(2L, 3L,)"), data, 3), npy(header("'>f4'", "(2, 3)"), swapped),
        npy(header("'<f4'", "(2, 3)", true), bytes_of({1, 4, 2, 5, 3, 6})),
        npy(R"({"shape":(2,3),"fortran_order":False,"descr":"<f4"})", data)}) {
    const cli::Array array = cli::parse_npy(file);
    CHECK(array.shape == Dims{2, 3});
    CHECK(bytes_of(array) == data);
  }
}

TEST_CASE("a written .npy reads back") {
  for (const Dims& shape : {Dims{}, Dims{3}, Dims{0, 2}, Dims{1, 2, 3}}) {
    const cli::Array array = cli::zeros(DType::f16, shape);
    CHECK(cli::npy_header(array).size() % 64 == 0);
    const cli::Array back = cli::parse_npy(cli::npy_header(array) + bytes_of(array));
    CHECK((back.shape == shape && back.dtype == DType::f16));
  }
}

TEST_CASE("a broken .npy is refused with its cause") {
  const auto refuses = [](const std::string& file, std::initializer_list<std::string_view> parts) {
    check_bad_input([&] { cli::parse_npy(file); }, parts);
  };
  const std::string good = npy(header("'<f4'", "(1,)"), "abcd");
  for (std::size_t size = 0; size < good.size(); ++size) refuses(good.substr(0, size), {"it"});
  refuses(good + "e", {"promises 4 bytes", "more follow"});
  refuses("PK\x03\x04", {".npz"});
  refuses("1.0, 2.0\n", {"does not start"});
  refuses(npy(header("'<f4'", "(1,)"), "abcd", 4), {"version 4"});
  refuses(npy(header("'|O'", "(1,)"), "abcd"), {"pickled"});
  refuses(npy(header("'<c8'", "(1,)"), "abcd"), {"'<c8'", "astype"});
  refuses(npy(header("[('a', '<f4')]", "(1,)"), "abcd"), {"records"});
  refuses(npy(header("'<f4'", "(-1,)"), "abcd"), {"expected a size"});
  refuses(npy(header("'<f4'", "(1000000000000,)"), "abcd"), {"promises 4000000000000 bytes"});
  refuses(npy(header("'<f4'", "(4294967296, 4294967296)"), ""), {"too large"});
  refuses(npy("{'descr': '<f4', 'shape': ()}", "abcd"), {"lacks the key 'fortran_order'"});
}

TEST_CASE("two bytes of any kind are bf16 only where that is expected") {
  const std::string one_and_two("\x80\x3f\x00\x40", 4);
  for (const std::string descr : {"'<V2'", "'|V2'"}) {
    const std::string file = npy(header(descr, "(2,)"), one_and_two);
    CHECK(bytes_of(cli::converted(cli::parse_npy(file, DType::bf16), DType::f32)) ==
          bytes_of({1, 2}));
    check_bad_input([&] { cli::parse_npy(file, DType::f16); }, {"'V2'", "--dtype bf16"});
  }
}

TEST_CASE("an endless input is refused by its header, or by its first byte too many") {
  check_bad_input([] { cli::read_npy("/dev/zero"); }, {"/dev/zero", "does not start"});
  const TemporaryDirectory directory;
  directory.write("x.npy", npy(header("'<V2'", "(1,)"), "ab"));
  const std::string run = "run softmax --device cpu --dtype bf16 --output y=y.npy --input x=";
  CHECK(rowjit_command(directory, run + "x.npy").status == 0);
  check_contains(rowjit_command(directory, run + "/dev/stdin", "cat x.npy /dev/zero |").err,
                 {"promises 2 bytes", "more follow"});
}

}  // namespace rowjit::test
