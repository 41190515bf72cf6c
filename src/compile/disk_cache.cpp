#include "compile/disk_cache.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
constexpr std::size_t kLargestEntry = std::size_t{256} << 20;

// An entry is this line and then the cubin. With the key in it, a renamed file is a miss too.
std::string header_line(const Digest& key, std::string_view cubin) {
  return fmt::format("rowjit-kernel {} {} {}\n", kFormatVersion, to_hex(key),
                     to_hex(digest_of(cubin)));
}

}  // namespace

Digest cache_key(const CompileRequest& request, std::string_view compiler_version) {
  return digest_of(
      fmt::format("{}\n{}\n{}", compiler_version, join(request.options(), " "), request.source));
}

std::optional<std::string> DiskCache::find(const Digest& key) const {
  std::string entry;
  try {
    entry = read_file(path_of(key), kLargestEntry);
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::size_t header_end = entry.find('\n');
  if (header_end == std::string::npos) return std::nullopt;
  std::string cubin = entry.substr(header_end + 1);
  if (!entry.starts_with(header_line(key, cubin))) return std::nullopt;
  return cubin;
}

void DiskCache::store(const Digest& key, std::string_view cubin) const {
  std::error_code ignored;
  if (!fs::is_directory(directory_, ignored)) {
    make_directories(directory_);
    // Whoever can write here can run code on this user's GPU.
    fs::permissions(directory_, fs::perms::owner_all, ignored);
  }
  PendingFile(path_of(key), {header_line(key, cubin), cubin}).commit();
}

fs::path DiskCache::path_of(const Digest& key) const {
  return directory_ / (to_hex(key) + ".rjkernel");
}

}  // namespace rowjit
