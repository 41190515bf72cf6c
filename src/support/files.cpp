#include "support/files.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// A path that names nothing usable is the caller's to mend; a full disk is the machine's.
[[noreturn]] void fail_file(std::string_view action, const fs::path& path, int code) {
  const bool bad_path = code == ENOENT || code == EISDIR || code == ENOTDIR || code == EEXIST ||
                        code == ENAMETOOLONG || code == ELOOP;
  throw Error(bad_path ? Error::Cause::input : Error::Cause::environment,
              fmt::format("cannot {} {}: {}", action, quote(path.string()),
                          std::generic_category().message(code)));
}

// Returns 0, or the errno of the step that failed.
int write_parts(const fs::path& path, const char* mode,
                std::initializer_list<std::string_view> parts) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) return errno;
  for (const std::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file.get()) != 1) return errno;
  }
  return std::fclose(file.release()) == 0 ? 0 : errno;
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_file("read", path, errno);
  const auto check_size = [&](std::size_t size) {
    if (size > max_bytes) {
      fail_input("{} is larger than the limit of {} bytes", quote(path.string()), max_bytes);
    }
  };
  std::string contents;
  std::error_code no_size;
  if (const std::size_t size = fs::file_size(path, no_size); !no_size) {
    check_size(size);
    contents.reserve(size);
  }
  std::array<char, 16384> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    check_size(contents.size() + count);
    contents.append(buffer.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail_file("read", path, errno);
  return contents;
}

PendingFile::PendingFile(const fs::path& path, std::initializer_list<std::string_view> parts)
    : path_(path) {
  std::error_code ignored;
  // Replace the file that a link points to, not the link. A link that goes through /proc, as
  // /dev/stdout does, stands for a stream that is already open, even if that is a file.
  bool is_stream = false;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path_, ignored); ++links) {
    is_stream =
        is_stream || fs::canonical(path_.parent_path(), ignored).string().starts_with("/proc/");
    path_ = path_.parent_path() / fs::read_symlink(path_, ignored);
  }
  const fs::file_status status = fs::status(path, ignored);
  if (is_stream || (fs::exists(status) && !fs::is_regular_file(status))) {
    if (const int code = write_parts(path, "abe", parts)) fail_file("write", path, code);
    return;
  }
  std::random_device random;
  temporary_ = path_.parent_path() / fmt::format(".rowjit-{:08x}{:08x}.tmp", random(), random());
  if (const int code = write_parts(temporary_, "wbxe", parts)) {
    fs::remove(temporary_, ignored);
    fail_file("write", path, code);
  }
  if (fs::exists(status)) fs::permissions(temporary_, status.permissions(), ignored);
}

PendingFile::~PendingFile() {
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void PendingFile::commit() {
  if (temporary_.empty()) return;
  std::error_code error;
  fs::rename(temporary_, path_, error);
  if (error) fail_file("write", path_, error.value());
  temporary_.clear();
}

void write_file(const fs::path& path, std::string_view contents) {
  PendingFile(path, {contents}).commit();
}

void make_directories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_file("create the directory", path, error.value());
}

}  // namespace rowjit
