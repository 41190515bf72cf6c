#include "compile/disk_cache.hpp"

#include "common/test.hpp"
#include "support/files.hpp"

namespace rowjit::test {

TEST_CASE("the key covers the source, the options, the architecture and the compiler") {
  const Digest key = cache_key({"a", "source", 90}, "13.0");
  CHECK(key == cache_key({"b", "source", 90}, "13.0"));
  CHECK_FALSE(key == cache_key({"a", "source ", 90}, "13.0"));
  CHECK_FALSE(key == cache_key({"a", "source", 80}, "13.0"));
  CHECK_FALSE(key == cache_key({"a", "source", 90, {"-G"}}, "13.0"));
  CHECK_FALSE(key == cache_key({"a", "source", 90}, "12.9"));
}

TEST_CASE("a damaged entry is a miss") {
  const TemporaryDirectory directory;
  const DiskCache cache(directory / "new/cache");
  const Digest key = digest_of("key");
  const std::string cubin("cu\0bin\n", 7);
  CHECK_FALSE(cache.find(key));
  cache.store(key, cubin);
  CHECK(cache.find(key) == cubin);
  CHECK(entries_of(directory / "new/cache").size() == 1);
  CHECK(std::filesystem::status(directory / "new/cache").permissions() ==
        std::filesystem::perms::owner_all);

  const std::string whole = read_file(cache.path_of(key));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      write_file(cache.path_of(key), damaged);
      CHECK_FALSE(cache.find(key));
    }
  }
  write_file(cache.path_of(digest_of("other")), whole);
  CHECK_FALSE(cache.find(digest_of("other")));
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
