#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/npy.hpp"
#include "common/test.hpp"
#include "support/dtype.hpp"
#include "support/files.hpp"

namespace rowjit::test {
namespace {

constexpr const char* kNoGpu = "CUDA_VISIBLE_DEVICES=";

struct Command {
  TemporaryDirectory directory;

  Command() {
    const std::array<float, 4> values{0, std::log(3.0F), 5, 5};
    directory.write("x.npy",
                    cli::npy_header(cli::zeros(DType::f32, {2, 2})) +
                        std::string(reinterpret_cast<const char*>(&values), sizeof values));
  }

  [[nodiscard]] Outcome run(const std::string& arguments, const std::string& prefix = "") const {
    return rowjit_command(directory, arguments, prefix);
  }

  // One message, nothing on stdout, and no new file.
  void check_failure(int status, const std::string& arguments,
                     std::initializer_list<std::string_view> parts,
                     const std::string& prefix = "") const {
    INFO(arguments);
    const std::vector<std::string> before = entries_of(directory.path());
    const Outcome outcome = run(arguments, prefix);
    CHECK(outcome.status == status);
    CHECK(outcome.out.empty());
    CHECK(outcome.err.find("rowjit: error: ") == outcome.err.rfind("rowjit: "));
    check_contains(outcome.err, parts);
    CHECK(entries_of(directory.path()) == before);
  }
};

}  // namespace

TEST_CASE_METHOD(Command, "run without a GPU uses the interpreter and says so") {
  const Outcome outcome = run("run softmax --input x=x.npy --output y=y.npy --check", kNoGpu);
  CHECK(outcome.status == 0);
  check_contains(outcome.err, {"no GPU", "reference interpreter", "nothing to check"});
  const cli::Array y = cli::read_npy(directory / "y.npy");
  CHECK(y.shape == Dims{2, 2});
  CHECK(load_real(y.dtype, &y.bytes[4]) == 0.75);
  CHECK(load_real(y.dtype, &y.bytes[8]) == 0.5);
}

TEST_CASE_METHOD(Command, "run converts on load, and saves bf16 as f32") {
  CHECK(run("run --set keepdim=true logsumexp --input x=x.npy --output y=x.npy --dtype BFloat16 "
            "--device cpu --axis -1")
            .status == 0);
  const cli::Array y = cli::read_npy(directory / "x.npy");
  CHECK((y.dtype == DType::f32 && y.shape == Dims{2, 1}));
  CHECK(load_real(y.dtype, &y.bytes[4]) == 5.6875);
}

TEST_CASE_METHOD(Command, "what quantize saves, dequantize reads") {
  const std::string there = "run quantize --device cpu --input x=x.npy --output y=q.npy ";
  const std::string back =
      "run dequantize --device cpu --input x=q.npy --input scale=s.npy --output y=y.npy ";
  REQUIRE(run(there + "--output scale=s.npy --dtype f8e5m2").status == 0);
  check_failure(2, back, {"'q.npy' holds f32", "--with x=f8e4m3"});
  check_failure(2, there + "--dtype u8", {"u8", "'y' must be i8 or"});
  check_failure(2, back + "--dtype u8", {"u8", "'x' must be i8 or"});
  check_contains(run(back + "--with x=f8e4m3").err, {"f8e4m3 cannot hold 3 of the values"});
  const Outcome outcome = run(back + "--dtype f8e5m2");
  CHECK((outcome.status == 0 && outcome.err.empty()));
  const cli::Array y = cli::read_npy(directory / "y.npy");
  CHECK(std::abs(load_real(y.dtype, &y.bytes[8]) - 5) < 1e-6);
}

TEST_CASE_METHOD(Command, "dump gives each stage") {
  const std::string dump = "dump softmax --shape 4096,50257 --dtype bf16 --arch sm_100";
  CHECK(run(dump).out == kernel_source(planned("softmax", DType::bf16, {4096, 50257}), "sm_100"));
  CHECK(run(dump + " --emit ir").out == Op::builtin("softmax").text());
  check_contains(run(dump + " --emit plan").out,
                 {"view x: bf16", "launch 1: rows * ", "load x", "pass: max(x)",
                  "exchange among the blocks of the cluster"});
  check_contains(run(dump + " --emit ptx").out, {".target sm_100"});
  CHECK(run(dump + " --emit cubin -o kernels/").status == 0);
  const std::string name = entries_of(directory / "kernels").at(0);
  CHECK((name.starts_with("rowjit_softmax_bf16_cluster") && name.ends_with(".cubin")));
  CHECK(read_file(directory / "kernels" / name).starts_with("\177ELF"));
}

TEST_CASE_METHOD(Command, "explain gives the outputs and the kernel") {
  const auto explain = [&](const std::string& arguments) {
    return nlohmann::json::parse(run("explain logsumexp --json " + arguments, kNoGpu).out);
  };
  const nlohmann::json plan = explain("--shape 4096,50257 --dtype half");
  CHECK(plan["arch"] == "sm_90");
  CHECK(plan["outputs"].dump() == R"({"y":{"dtype":"f16","shape":[4096]}})");
  const nlohmann::json& kernel = plan["kernels"].at(0);
  CHECK(kernel["widths"].dump() == "[49153,57344]");
  CHECK((kernel["strategy"] == "cluster" && kernel["origin"] == "heuristic"));
  CHECK(kernel["schedule"]["cluster_blocks"] > 1);
  CHECK(explain("--shape 2,9000000")["kernels"][0]["widths"][1].is_null());
  CHECK(explain("--shape 0,5")["kernels"].empty());
  CHECK(explain("--shape scalar")["outputs"]["y"]["shape"].empty());
  check_contains(run("explain softmax --shape 64,128").out, {"output y: f32 [64, 128]", "warp"});
}

TEST_CASE_METHOD(Command, "a symbolic shape is explained and dumped whole") {
  const std::string call = " logsumexp --shape B=100000..200000,V=1000..1100 --arch sm_90";
  const nlohmann::json plan = nlohmann::json::parse(run("explain --json" + call).out);
  CHECK(plan["outputs"]["y"]["shape"].dump() == R"(["B"])");
  std::vector<std::string> files;
  for (const auto& kernel : plan["kernels"])
    files.push_back(kernel["name"].get<std::string>() + ".cu");
  std::sort(files.begin(), files.end());
  CHECK(files.size() == 4);
  CHECK(run("dump -o all" + call).status == 0);
  CHECK(entries_of(directory / "all") == files);
  check_failure(2, "dump" + call, {"reaches 4 kernels"});
  check_failure(2, "run softmax --shape B,4 --check", {"a number for the size 'B'"});
}

TEST_CASE_METHOD(Command, "the option --axis takes a list") {
  CHECK(run("run logsumexp --input x=x.npy --axis -1,0 --output y=y.npy --device cpu").status == 0);
  const cli::Array y = cli::read_npy(directory / "y.npy");
  CHECK(y.shape.empty());
  CHECK(std::abs(load_real(y.dtype, y.bytes.data()) - std::log(4 + 2 * std::exp(5))) < 1e-6);
  const std::string norm = "explain layer_norm --shape 2,3,4,5 --arch sm_90 --axis ";
  check_contains(run(norm + "'0, 2, 3'").out, {"output mean: f32 [3]", "scattered"});
  check_contains(run(norm + "1,").out, {"output mean: f32 [2, 4, 5]"});
  check_contains(run(norm + "1").out, {"output mean: f32 [2]"});
  check_failure(2, norm + "0,,1", {"--axis '0,,1'", "such as 0,2,3"});
  check_failure(2, norm + ",", {"--axis ','"});
  check_failure(2, norm + "1,-3", {"axis 1 twice"});
}

TEST_CASE_METHOD(Command, "a program file runs, with the outputs that are asked for") {
  directory.write("my program.rj",
                  "input x\nparam k = 1\noutput y = x * k\noutput at = argmax(x * k)\n");
  CHECK(
      run("run 'my program.rj' --input x=x.npy --axis 0 --set k=-1 --output at=at.npy --device cpu")
          .status == 0);
  const cli::Array at = cli::read_npy(directory / "at.npy");
  CHECK(
      (at.dtype == DType::i64 && at.shape == Dims{2} && load_integer(at.dtype, &at.bytes[8]) == 0));
  CHECK(
      run("run arange --dtype i32 --set end=7 --set step=3 --output y=r.npy --device cpu").status ==
      0);
  CHECK(load_integer(DType::i32, &cli::read_npy(directory / "r.npy").bytes.at(8)) == 6);
  CHECK(run("check 'my program.rj' " ROWJIT_SOURCE_DIR "/configs/[ptw]*/*").status == 0);
  directory.write("bad.rj", "input x\noutput y = z");
  check_failure(2, "check bad.rj", {"bad.rj:2:12"});
  check_failure(2, "explain none.rj --shape 4", {"'none.rj'", "No such file"});
}

TEST_CASE_METHOD(Command, "the reference page and the stubs follow the op table") {
  const Outcome outcome =
      shell(directory.path(), ROWJIT_SOURCE_DIR "/tools/generate --check " ROWJIT_COMMAND);
  CHECK(outcome.err.empty());
  CHECK(outcome.status == 0);
  // Softmax takes and gives each of the four kinds of float.
  CHECK(nlohmann::json::parse(run("ops --json").out)["ops"][0]["dtype_combinations"].size() == 16);
}

TEST_CASE_METHOD(Command, "ops shows one op, a program, or a backward op") {
  const std::string norm = run("ops RMS_norm").out;
  check_contains(norm, {"setting `eps`", "  input x\n", "rsqrt("});
  CHECK(norm.find("softmax") == std::string::npos);
  directory.write("twice.rj", "input x\nparam by = 2\noutput y = x * by");
  check_contains(run("ops twice.rj").out, {"setting `by`: 2.0 by default"});
  const auto ops = nlohmann::json::parse(run("ops twice.rj --backward --json").out)["ops"];
  CHECK((ops.size() == 1 && ops[0]["outputs"][0]["name"] == "dx"));
}

TEST_CASE_METHOD(Command, "explain warns of a slow path, and not of the call that mends it") {
  const auto warnings = [&](const std::string& call) {
    const Outcome outcome = run("explain --arch sm_90 --json " + call);
    INFO(call << outcome.err);
    REQUIRE(outcome.status == 0);
    std::string all;
    const auto document = nlohmann::json::parse(outcome.out);
    for (const auto& kernel : document["kernels"]) {
      for (const auto& warning : kernel["warnings"]) all += warning["cause"].get<std::string>();
    }
    return all;
  };
  directory.write("scanned.rj", "input x\noutput i = top_k(cumsum(x), 4)");
  directory.write("long.rj", chain_of("sin(v) + x", 98).text());
  for (const auto& [slow, mended, cause] : std::vector<std::array<std::string, 3>>{
           {"softmax --shape 4096,4096 --layout strided",
            "softmax --shape 4096,4096 --layout contiguous", "not next to each other"},
           {"softmax --shape 31,33,35 --axis 0,2", "softmax --shape 33,31,35 --axis 1,2",
            "do not merge"},
           {"rope --shape 4096,66 --set interleaved=true --dtype bf16",
            "rope --shape 4096,64 --set interleaved=true --dtype bf16", "with pairs"},
           {"quantize --shape 4096,4096 --set group=101",
            "quantize --shape 4096,4096 --set group=128", "groups of 101"},
           {"scanned.rj --shape 64,100000", "top_k --shape 64,100000 --set k=4", "to pick from"},
           {"softmax --shape 1000000,1024 --axis 0", "softmax --shape 1024,1000000",
            "read 2 times"},
           {"long.rj --shape 4096,4096", "softmax --shape 4096,4096", "so long"},
           {"rms_norm --shape 64,64 --with weight=f64 --with y",
            "rms_norm --shape 64,64 --dtype f64", "'weight' is f64"},
           {"softmax --shape 64,100,4096 --axis 1 --batch-invariant",
            "softmax --shape 64,4096,100 --batch-invariant", "batch invariance"}}) {
    check_contains(warnings(slow), {cause});
    INFO(mended);
    CHECK(warnings(mended).empty());
  }
  check_contains(run("explain quantize --shape 64,4096 --set group=101").out,
                 {"  warning:   groups of 101", "  to mend:   take a size"});
}

TEST_CASE_METHOD(Command, "writing to /dev/stdout keeps what the stream already has") {
  directory.write("log", "before\n");
  CHECK(run("dump softmax --emit ir -o /dev/stdout >>log").status == 0);
  CHECK(read_file(directory / "log") == "before\n" + Op::builtin("softmax").text());
}

TEST_CASE_METHOD(Command, "bad input exits with 2 and leaves no file") {
  directory.write("cut.npy", read_file(directory / "x.npy").substr(0, 130));
  const std::string softmax = "run softmax --device cpu --output y=y.npy ";
  check_failure(2, "", {"give a command"});
  check_failure(2, "explian", {"did you mean 'explain'"});
  check_failure(2, "run softmax --frobnicate", {"--frobnicate", "rowjit run --help"});
  check_failure(2, "run sofmax --input x=x.npy --output y=y.npy", {"did you mean 'softmax'"});
  check_failure(2, "run softmax --input x=x.npy", {"--output y=FILE.npy"});
  check_failure(2, softmax, {"--input x=FILE.npy"});
  check_failure(2, softmax + "--input x.npy", {"NAME=VALUE"});
  check_failure(2, softmax + "--input y=x.npy", {"no input 'y'"});
  check_failure(2, softmax + "--input x=x.npy --input x=x.npy", {"'x' twice"});
  check_failure(2, softmax + "--input x=none.npy", {"'none.npy'", "No such file"});
  check_failure(2, softmax + "--input x=cut.npy", {"'cut.npy'", "promises 16 bytes"});
  check_failure(2, softmax + "--input x=x.npy --dtype f8", {"unknown dtype 'f8'"});
  check_failure(2, softmax + "--input x=x.npy --axis 2", {"axis 2", "[-2, 1]"});
  check_failure(2, softmax + "--input x=x.npy --shape 4", {"[2, 2]", "--shape says [4]"});
  check_failure(2, "run softmax --device cpu --input x=x.npy --output y=no/y.npy", {"'no/y.npy'"});
  check_failure(2, "run softmax --device tpu --input x=x.npy --check",
                {"'tpu'", "auto, cuda, cpu"});
  check_failure(2, "dump softmax --shape 4 --axis ''", {"--axis ''"});
  check_failure(2, "dump softmax", {"--shape"});
  check_failure(2, "dump softmax --shape 4x4", {"'4x4'"});
  check_failure(2, "dump softmax --shape 4 --arch sm_70 -o k.cu", {"'sm_70'", "sm_75"});
  check_failure(2, "dump logsumexp --shape 4 --set keepdim=maybe", {"'maybe'"});
  check_failure(2, "bench x.npy", {"'x.npy'", "not text"});
  check_failure(2, "bench softmax", {"--shape"});
  check_failure(2, "bench sofmax --shape 4,4", {"did you mean 'softmax'"});
  check_failure(2, "bench w.json --dtype f16", {"a workload has its own"});
  check_failure(2, "ops sofmax", {"did you mean 'softmax'"});
  check_failure(2, "ops --backward", {"needs the name"});
}

TEST_CASE_METHOD(Command, "what the machine lacks exits with 1 and leaves no file") {
  check_failure(1, "run softmax --input x=x.npy --output y=y.npy --device cuda",
                {"NVIDIA driver", "--device cpu"}, kNoGpu);
  check_failure(1, "bench " ROWJIT_SOURCE_DIR "/configs/workloads/quickstart.json",
                {"NVIDIA driver"}, kNoGpu);
  check_failure(1, "bench rms_norm --shape 16,4096 --dtype bf16 --with weight", {"NVIDIA driver"},
                kNoGpu);
  check_failure(1, "dump softmax --shape 4 --emit cubin -o k.cubin", {"'none.so'", "ROWJIT_NVRTC"},
                "ROWJIT_NVRTC=none.so");
#ifndef ROWJIT_SANITIZED  // A sanitizer's operator new aborts, and never throws.
  check_failure(1, "run softmax --shape 1000000,1000000000 --output y=y.npy",
                {"out of host memory"});
#endif
  check_failure(1, "run softmax --input x=x.npy --device cpu --output y=/dev/full", {"No space"});
  check_failure(1, "dump softmax --shape 4 >/dev/full", {"stdout"});
  check_failure(1, "dump softmax --shape 4 -o k.cu", {"'k.cu'", "too large"}, "ulimit -f 4;");
}

}  // namespace rowjit::test
