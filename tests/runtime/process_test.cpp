// What must hold for a whole process: as it forks, as it exits, and where its cache is of no use.
#include <unistd.h>

#include "runtime/fixture.hpp"

namespace rowjit::test {
namespace {

void check_embedder(const std::string& arguments, std::string_view wanted) {
  require_gpu();
  const TemporaryDirectory directory;
  const Outcome outcome =
      shell(directory.path(),
            driver_prefix() + "ROWJIT_CACHE_DIR=cache '" ROWJIT_EMBEDDER "' " + arguments);
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == wanted);
}

}  // namespace

TEST_CASE("a child works that was forked after an engine was made and a kernel compiled") {
  check_embedder("fork", "child ran\nparent ran\n");
}

TEST_CASE("a call in a child that was forked after the driver started names the fork") {
  for (const std::string has_run : {"0", "1"})
    check_embedder("late-fork " + has_run, "the error names the fork\n");
}

TEST_CASE("a child may assign over an engine that has threads in its parent") {
  check_embedder("replace", "replaced\n");
}

TEST_CASE("a process may exit while an engine compiles in the background") {
  for (const std::string milliseconds : {"0", "60", "-20", "-90"})
    check_embedder("exit " + milliseconds, "exiting\n");
}

TEST_CASE(
    "no home, a read-only cache or a full disk costs one warning, and a warm cache still hits") {
  require_gpu();
  const TemporaryDirectory directory;
  // Root may write anywhere, unless it gives up the right.
  const std::string as_user = geteuid() == 0 ? "setpriv --bounding-set=-dac_override" : "";
  const auto run = [&](const std::string& setup, const std::string& width) {
    const Outcome outcome =
        rowjit_command(directory, "run softmax --device cuda --output y=/dev/null --shape " + width,
                       setup + " env ROWJIT_LOG=1 " + driver_prefix());
    INFO(outcome.err);
    CHECK(outcome.status == 0);
    CHECK(outcome.err.find("warning") == outcome.err.rfind("warning"));
    return outcome.err;
  };
  check_contains(run("env -u HOME -u XDG_CACHE_HOME -u ROWJIT_CACHE_DIR", "8"),
                 {"warning", "HOME"});
  check_contains(run("ulimit -f 4;", "8"), {"warning", "File too large"});
  CHECK(entries_of(directory / "cache").empty());
  run("", "8");
  const std::string hit = run("chmod -R a-w cache; " + as_user, "8");
  CHECK((hit.find("in the disk cache") != std::string::npos &&
         hit.find("warning") == std::string::npos));
  check_contains(run(as_user, "99"), {"warning", "Permission denied"});
  shell(directory.path(), "chmod u+w cache");
}

}  // namespace rowjit::test
