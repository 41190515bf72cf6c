// The disk cache under real processes.
#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>

#include "common/test.hpp"
#include "compile/disk_cache.hpp"
#include "compile/nvrtc_file.hpp"
#include "support/files.hpp"

namespace rowjit::test {
namespace {

constexpr int kKernels = 14;  // A call's own, twelve wide ones and the general one.

struct Cache {
  TemporaryDirectory directory;

  // It reaches one kernel, beside the general one.
  Cache() { write_workload("[4, 8]"); }

  void write_workload(const std::string& shape) const {
    directory.write("copy.rj", "input x\noutput y = x");
    directory.write(
        "w.json",
        R"({"version": 1, "workloads": [{"op": "copy.rj", "dtypes": ["f32"], "shapes": [)" + shape +
            "]}]}");
  }

  [[nodiscard]] nlohmann::json json_of(const std::string& arguments,
                                       const std::string& prefix = "") const {
    const Outcome outcome = rowjit_command(directory, arguments + " --json", prefix);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return nlohmann::json::parse(outcome.out);
  }

  [[nodiscard]] int compiled(const std::string& prefix = "",
                             const std::string& arguments = "--arch sm_90") const {
    return json_of("precompile w.json " + arguments, prefix)["compiled"];
  }

  void check_failure(int status, const std::string& arguments, const std::string& prefix,
                     std::initializer_list<std::string_view> parts) const {
    const Outcome outcome = rowjit_command(directory, arguments, prefix);
    CHECK(outcome.status == status);
    check_contains(outcome.err, parts);
  }
};

}  // namespace

TEST_CASE_METHOD(Cache, "precompile fills the cache, and info, verify and clear look after it") {
  CHECK(json_of("cache info")["entries"] == 0);
  check_contains(rowjit_command(directory, "precompile w.json --arch sm_90").err,
                 {"14 of 14 kernels"});
  const nlohmann::json again = json_of("precompile w.json --arch sm_80 --arch sm_90 --arch 90");
  CHECK((again["compiled"] == kKernels && again["cached"] == kKernels));
  const std::vector<std::string> files = entries_of(directory / "cache");
  std::uintmax_t bytes = 0;
  for (const std::string& file : files)
    bytes += std::filesystem::file_size(directory / "cache" / file);
  directory.write("cache/notes.txt", "mine");
  const nlohmann::json info = json_of("cache info");
  CHECK((info["entries"] == 2 * kKernels && info["bytes"] == bytes));

  CHECK(json_of("cache verify")["damaged"].empty());
  std::filesystem::resize_file(directory / "cache" / files[1], 100);
  const Outcome damaged = rowjit_command(directory, "cache verify");
  CHECK(damaged.status == 1);
  check_contains(damaged.out, {"damaged: " + files[1]});
  CHECK(compiled("", "--arch sm_80,sm_90") == 1);
  CHECK(json_of("cache verify")["damaged"].empty());

  CHECK(json_of("cache clear")["removed"] == 2 * kKernels);
  CHECK(entries_of(directory / "cache") == std::vector<std::string>{"notes.txt"});
}

TEST_CASE_METHOD(Cache, "16 processes on a cold cache compile each kernel once") {
  const Outcome outcome =
      shell(directory.path(), "for i in $(seq 16); do ROWJIT_CACHE_DIR=cache '" ROWJIT_COMMAND
                              "' precompile w.json --arch sm_90 --json >$i.out & done; wait");
  int total = 0;
  for (int i = 1; i <= 16; ++i) {
    INFO(outcome.err);
    const auto result = nlohmann::json::parse(read_file(directory / fmt::format("{}.out", i)));
    total += result["compiled"].get<int>();
  }
  CHECK(total == kKernels);
  CHECK(entries_of(directory / "cache").size() == kKernels);
}

TEST_CASE_METHOD(Cache, "a process that is killed while it compiles leaves no file and no lock") {
  write_workload(R"([4, "N=1..24"])");
  // Once there is a first entry, it is at work on the next ones.
  shell(directory.path(),
        "ROWJIT_CACHE_DIR=cache '" ROWJIT_COMMAND
        "' precompile w.json --arch sm_90 & "
        "while [ -z \"$(ls cache)\" ] && kill -0 $!; do sleep 0.005; done; kill -9 $!; wait");
  const std::size_t left = entries_of(directory / "cache").size();
  CHECK(json_of("cache verify")["entries"] == left);
  const nlohmann::json result = json_of("precompile w.json --arch sm_90");
  CHECK(result["cached"] == left);
  CHECK(entries_of(directory / "cache").size() == left + result["compiled"].get<std::size_t>());
}

TEST_CASE_METHOD(Cache, "another NVRTC misses, and one that has only moved hits") {
  CHECK(compiled() == kKernels);
  const std::filesystem::path own = nvrtc_file().path;
  for (const auto& entry : std::filesystem::directory_iterator(own.parent_path())) {
    if (entry.path().filename().string().starts_with("libnvrtc-builtins.so"))
      std::filesystem::create_symlink(entry.path(), directory.path() / entry.path().filename());
  }
  std::filesystem::copy_file(own, directory / "nvrtc.so");
  std::filesystem::copy_file(ROWJIT_COMMAND, directory / "moved");
  check_contains(
      shell(directory.path(),
            "ROWJIT_CACHE_DIR=cache ROWJIT_NVRTC=nvrtc.so ./moved precompile w.json --arch sm_90")
          .out,
      {"0 kernels compiled and 14 already"});
  CHECK(compiled("chmod u+w nvrtc.so; echo >>nvrtc.so; ROWJIT_NVRTC=nvrtc.so") == kKernels);
}

TEST_CASE_METHOD(Cache, "a size limit holds while others write and read") {
  constexpr std::uint64_t kLimit = 30000;
  write_workload(R"([4, "N=1..40"])");
  auto writers = std::async(std::launch::async, [&] {
    return shell(
        directory.path(),
        fmt::format("for arch in 80 90; do ROWJIT_CACHE_DIR=cache ROWJIT_CACHE_MAX_BYTES={} '{}' "
                    "precompile w.json --arch $arch & done; wait",
                    kLimit, ROWJIT_COMMAND));
  });
  const DiskCache cache(directory / "cache", kLimit);
  std::uint64_t most = 0;
  while (writers.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready) {
    // An entry that can still be read after the listing was there together with the others.
    std::uint64_t bytes = 0;
    for (const CacheEntry& entry : cache.entries())
      bytes += cache.find(entry.key) ? entry.bytes : 0;
    most = std::max(most, bytes);
  }
  CHECK((most > kLimit / 2 && most <= kLimit));
  check_contains(writers.get().err, {"evicted again", "ROWJIT_CACHE_MAX_BYTES"});
}

TEST_CASE_METHOD(Cache, "precompile fails where it cannot store, and names what is wrong") {
  const std::string precompile = "precompile w.json --arch sm_90";
  check_failure(1, precompile, "env -u HOME -u XDG_CACHE_HOME -u ROWJIT_CACHE_DIR",
                {"HOME is not set"});
  check_failure(1, precompile, "ROWJIT_CACHE_DIR=w.json/cache", {"w.json/cache"});
  check_failure(2, precompile, "ROWJIT_CACHE_MAX_BYTES=1G", {"ROWJIT_CACHE_MAX_BYTES", "'1G'"});
  check_failure(2, precompile, "ROWJIT_JIT=never", {"ROWJIT_JIT", "'never'"});
  check_failure(2, "cache purge", "", {"'purge'", "clear"});
  directory.write("gpu.json", R"({"version": 1, "arch": "sm_80", "sm_count": 108,
      "max_shared_bytes": 166912, "max_cluster_blocks": 8, "dependent_launch": false})");
  check_failure(2, "precompile w.json --target gpu.json", "", {"gpu.json", "max_cluster_blocks"});
}

}  // namespace rowjit::test
