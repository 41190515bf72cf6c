#include "compile/disk_cache.hpp"

#include <sys/stat.h>

#include <atomic>
#include <future>

#include "common/test.hpp"
#include "support/files.hpp"

namespace rowjit::test {
namespace {

namespace fs = std::filesystem;

CacheKey key_of(int number) {
  return cache_key({"", std::to_string(number), 90}, std::string(16, 'c'));
}

}  // namespace

TEST_CASE("the key covers the source, the options, the architecture and the compiler") {
  const auto path = [](const CompileRequest& request, const std::string& compiler = "a") {
    return DiskCache("", 0).path_of(cache_key(request, compiler));
  };
  CHECK(path({"a", "source", 90}) == path({"b", "source", 90}));
  CHECK(path({"a", "source", 90}) != path({"a", "source ", 90}));
  CHECK(path({"a", "source", 90}) != path({"a", "source", 80}));
  CHECK(path({"a", "source", 90}) != path({"a", "source", 90, {"-G"}}));
  CHECK(path({"a", "source", 90}) != path({"a", "source", 90}, "b"));
}

TEST_CASE("a damaged entry is a miss") {
  const TemporaryDirectory directory;
  const DiskCache cache(directory / "new/cache", 1000);
  const CacheKey key = key_of(1);
  const std::string cubin("cu\0bin\n", 7);
  CHECK_FALSE(cache.find(key));
  cache.store(key, cubin);
  CHECK(cache.find(key) == cubin);
  CHECK(entries_of(directory / "new/cache").size() == 1);

  const std::string whole = read_file(cache.path_of(key));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      write_file(cache.path_of(key), damaged);
      CHECK_FALSE(cache.find(key));
    }
  }
  write_file(cache.path_of(key_of(2)), whole);
  CHECK_FALSE(cache.find(key_of(2)));
}

TEST_CASE("a pipe or a link in an entry's place is a miss, and is replaced and not written to") {
  const TemporaryDirectory directory;
  const DiskCache cache(directory.path(), 1000);
  REQUIRE(mkfifo(cache.path_of(key_of(1)).c_str(), 0600) == 0);
  fs::create_symlink(directory.write("mine", "text"), cache.path_of(key_of(2)));
  for (const int number : {1, 2}) {
    CHECK_FALSE(cache.find(key_of(number)));
    cache.store(key_of(number), "cubin");
    CHECK(cache.find(key_of(number)) == "cubin");
  }
  CHECK(read_file(directory / "mine") == "text");
}

TEST_CASE("a new cache is private, and entries are as shared as their directory") {
  const TemporaryDirectory directory;
  const DiskCache cache(directory / "cache/", 1000);
  cache.store(key_of(1), "");
  CHECK(fs::status(directory / "cache").permissions() == fs::perms{0700});
  CHECK(fs::status(cache.path_of(key_of(1))).permissions() == fs::perms{0600});
  fs::permissions(directory / "cache", fs::perms{0775});
  cache.store(key_of(2), "");
  CHECK(fs::status(cache.path_of(key_of(2))).permissions() == fs::perms{0664});
}

TEST_CASE("the entry least recently used goes first, and other files never do") {
  const TemporaryDirectory directory;
  const DiskCache cache(directory.path(), 3500);
  const std::vector<std::string> others{".rowjit-0123456789abcdef.tmp", "a.rjkernel", "notes"};
  for (const std::string& name : others) directory.write(name, std::string(5000, 'x'));
  fs::last_write_time(directory.write(".rowjit-fedcba9876543210.tmp", ""),
                      fs::file_time_type::clock::now() - std::chrono::hours(2));
  const std::string cubin(1000, 'k');
  for (const int number : {1, 2, 3, 3}) cache.store(key_of(number), cubin);
  CHECK(cache.find(key_of(1)));
  cache.store(key_of(4), cubin);
  for (const int number : {1, 2, 3, 4})
    CHECK(cache.read(key_of(number)).has_value() == (number != 2));
  check_error(Error::Cause::environment, [&] { cache.store(key_of(5), std::string(3500, 'k')); },
              {"limit of 3500"});
  CHECK(cache.clear().size() == 3);
  CHECK(entries_of(directory.path()) == others);
}

TEST_CASE("a claim lets one through at a time, and a stopped holder is not waited for for ever") {
  const TemporaryDirectory directory;
  std::atomic<int> inside = 0;
  std::atomic<int> clashes = 0;
  std::vector<std::future<void>> threads(8);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (int i = 0; i < 20; ++i) {
        const DirectoryLock lock = DiskCache(directory.path(), 0).claim(key_of(1));
        if (++inside > 1) ++clashes;
        usleep(200);
        --inside;
      }
    });
  }
  threads.clear();
  CHECK(clashes == 0);
  const DirectoryLock held(directory.path(), 4, std::chrono::seconds(1));
  const DirectoryLock impatient(directory.path(), 4, std::chrono::milliseconds(20));
  CHECK(entries_of(directory.path()).empty());
}

TEST_CASE("a file that is not committed leaves the old one and nothing else") {
  const TemporaryDirectory directory;
  const std::filesystem::path path = directory.write("file", "old");
  { const PendingFile pending(path, {"new"}); }
  CHECK(read_file(path) == "old");
  CHECK(entries_of(directory.path()) == std::vector<std::string>{"file"});

  std::filesystem::create_symlink(path, directory / "link");
  write_file(directory / "link", "new");
  CHECK(read_file(path) == "new");
}

}  // namespace rowjit::test
