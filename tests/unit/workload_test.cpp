#include "common/test.hpp"
#include "ops/check.hpp"
#include "ops/symbolic.hpp"

namespace rowjit::test {
namespace {

std::vector<CallPattern> read(const std::string& text) {
  const TemporaryDirectory directory;
  return read_workload(directory.write("w.json", text));
}

std::string with_entry(const std::string& members) {
  return R"({"version": 1, "workloads": [{)" + members + "}]}";
}

}  // namespace

TEST_CASE("a workload gives a call for each dtype and shape") {
  const std::vector<CallPattern> calls = read(
      "\xef\xbb\xbf// A comment.\r\n" + with_entry(R"("op": "LogSumExp", "dtypes": ["half", "f32"],
          "shapes": [[2, 3.0, 4e1]], "sweep": {"bytes": 4096, "widths": [100]},
          "set": {"keepdim": true})"));
  REQUIRE(calls.size() == 4);
  CHECK(calls[0].at(smallest(calls[0].shape)).outputs()[0].shape == Dims{2, 3, 1});
  CHECK(calls[1].at(smallest(calls[1].shape)).outputs()[0].shape == Dims{20, 1});
  CHECK(calls[3].at(smallest(calls[3].shape)).outputs()[0].shape == Dims{10, 1});
  CHECK(calls[3].at(smallest(calls[3].shape)).outputs()[0].dtype == DType::f32);
}

TEST_CASE("a workload names program files, symbolic sizes and operands") {
  const TemporaryDirectory directory;
  directory.write("p.rj", "input x\noutput y = x");
  const auto patterns = read_workload(directory.write("w.json", R"({"version": 1, "workloads": [
      {"op": "p.rj", "dtypes": ["f16"], "shapes": [["B=1..64", 8]], "layout": "contiguous"},
      {"op": "masked_softmax", "dtypes": ["f16"], "shapes": [[2, 8]], "with": ["mask"],
       "operand_dtypes": {"lengths": "i32"}},
      {"op": "arange", "dtypes": ["i64"], "set": {"start": 9007199254740993, "end": 9007199254740996}}]})"));
  REQUIRE(patterns.size() == 3);
  CHECK(patterns[0].shape[0].last == 64);
  CHECK(patterns[0].layout == LayoutClass::contiguous);
  const Signature signature = check_shapes(patterns[1].at({2, 8})).signature;
  CHECK((signature.dtypes[1] == DType::boolean && signature.dtypes[2] == DType::i32));
  CHECK(patterns[2].at({}).outputs()[0].shape == Dims{3});
}

TEST_CASE("a workload may have a list of axes") {
  const std::vector<CallPattern> calls = read(with_entry(
      R"("op": "logsumexp", "dtypes": ["f32"], "shapes": [[2, 3, 4, 5]], "axis": [0, 2, -1])"));
  CHECK(calls.at(0).at(smallest(calls[0].shape)).outputs()[0].shape == Dims{3});
}

TEST_CASE("the shipped workloads are valid") {
  const auto directory = std::filesystem::path(ROWJIT_SOURCE_DIR) / "configs/workloads";
  for (const std::string& name : entries_of(directory)) {
    CHECK_FALSE(read_workload(directory / name).empty());
  }
}

TEST_CASE("a wrong workload is refused with the file and the place") {
  const auto refuses = [](const std::string& text, std::initializer_list<std::string_view> parts) {
    check_bad_input([&] { read(text); }, parts);
  };
  const std::string start = R"("op": "softmax", "dtypes": ["f32"], )";
  refuses("{", {"w.json' is not valid JSON", "line 1"});
  refuses("[]", {"expected an object"});
  refuses(R"({"workloads": []})", {"'version' is missing"});
  refuses(R"({"version": 2, "new": 1})", {"up to version 1, not 2"});
  refuses(R"({"version": 1, "version": 1})", {"'version' appears twice"});
  refuses(std::string(100000, '['), {"nested more than 64"});
  refuses(std::string("\xff\xfe{\0", 4), {"UTF-8"});
  refuses(with_entry(start + R"("shape": [[1]])"), {"at workloads[0]:", "did you mean 'shapes'"});
  refuses(with_entry(start + R"("shapes": [])"), {"workloads[0].shapes", "empty"});
  refuses(with_entry(start + R"("shapes": [[1, 2.5]])"), {"shapes[0][1]", "whole number", "2.5"});
  refuses(with_entry(start + R"("shapes": [[1]], "axis": 1)"), {"shapes[0]", "axis 1"});
  refuses(with_entry(start + R"("shapes": [[1]], "axis": [])"), {"workloads[0].axis", "empty"});
  refuses(with_entry(start + R"("shapes": [[1]], "axis": [0, "1"])"), {"axis[1]", "whole number"});
  refuses(with_entry(start + R"("shapes": [[1]], "axis": [0, -1])"), {"shapes[0]", "axis 0 twice"});
  refuses(with_entry(start + R"("shapes": [[1]], "set": {"a b": 1})"), {"set.'a b'", "no setting"});
  refuses(with_entry(R"("op": "softmax", "dtypes": ["f8"], "shapes": [[1]])"),
          {"dtypes[0]", "'f8'"});
}

}  // namespace rowjit::test
