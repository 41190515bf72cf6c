#include "support/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;
constexpr mode_t kReadAndWrite = 0666;

// A path that names nothing usable is the caller's to mend; a full disk is the machine's.
[[noreturn]] void fail_file(std::string_view action, const fs::path& path, int code) {
  const bool bad_path = code == ENOENT || code == EISDIR || code == ENOTDIR || code == EEXIST ||
                        code == ENAMETOOLONG || code == ELOOP;
  throw Error(bad_path ? Error::Cause::input : Error::Cause::environment,
              fmt::format("cannot {} {}: {}", action, quote(path.string()),
                          std::generic_category().message(code)));
}

// Returns 0, or the errno of the write that failed.
int write_parts(const Descriptor& file, std::initializer_list<std::string_view> parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const ssize_t count = ::write(file.get(), part.data(), part.size());
      if (count < 0 && errno != EINTR) return errno;
      part.remove_prefix(std::max<ssize_t>(count, 0));
    }
  }
  return 0;
}

fs::path temporary_beside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".rowjit-{:08x}{:08x}.tmp", random(), random());
}

Descriptor open_unnamed(const fs::path& directory) {
  // Only through /proc can it be given a name.
  if (::access("/proc/self/fd", X_OK) != 0) return Descriptor();
  return Descriptor(
      ::open((directory / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kReadAndWrite));
}

int give_name(const Descriptor& file, const fs::path& path) {
  const std::string link = fmt::format("/proc/self/fd/{}", file.get());
  return ::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0 ? 0
                                                                                          : errno;
}

}  // namespace

FileReader::FileReader(fs::path path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_.is_open()) fail_file("read", path_, errno);
}

std::string FileReader::take(std::size_t count) {
  constexpr std::size_t kPieceBytes = 65536;
  std::string bytes;
  std::error_code no_size;
  if (const std::size_t size = fs::file_size(path_, no_size); !no_size)
    bytes.reserve(std::min(size + kPieceBytes, count));
  while (bytes.size() < count) {
    const std::size_t done = bytes.size();
    bytes.resize(done + std::min(count - done, kPieceBytes));
    const ssize_t got = ::read(file_.get(), &bytes[done], bytes.size() - done);
    if (got < 0 && errno != EINTR) fail_file("read", path_, errno);
    bytes.resize(done + std::max<ssize_t>(got, 0));
    if (got == 0) break;
  }
  return bytes;
}

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  FileReader file(path);
  std::string contents = file.take(max_bytes);
  if (!file.take(1).empty())
    fail_input("{} is larger than the limit of {} bytes", quote(path.string()), max_bytes);
  return contents;
}

std::optional<std::string> try_read_start(const fs::path& path, std::size_t max_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  std::string contents(std::min<std::size_t>(status.st_size, max_bytes), '\0');
  for (std::size_t done = 0; done < contents.size();) {
    const ssize_t count = ::read(file.get(), &contents[done], contents.size() - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return {};
    done += std::max<ssize_t>(count, 0);
  }
  return contents;
}

FileDraft::FileDraft(fs::path path, std::initializer_list<std::string_view> parts,
                     std::optional<fs::perms> permissions)
    : path_(std::move(path)) {
  Descriptor file = open_unnamed(path_.parent_path());
  if (!file.is_open()) {
    temporary_ = temporary_beside(path_);
    file = Descriptor(
        ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kReadAndWrite));
    if (!file.is_open()) fail_file("write", path_, errno);
  }
  if (permissions) ::fchmod(file.get(), static_cast<mode_t>(*permissions));
  int code = write_parts(file, parts);
  if (temporary_.empty()) {
    unnamed_ = std::move(file);
  } else if (::close(file.release()) != 0 && code == 0) {
    code = errno;  // A network file system reports a full disk only now.
  }
  if (code == 0) return;
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  fail_file("write", path_, code);
}

FileDraft::~FileDraft() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void FileDraft::publish() {
  if (unnamed_.is_open()) {
    // A link cannot replace a file, but a rename can.
    int code = give_name(unnamed_, path_);
    if (code == 0) return;
    if (code == EEXIST) code = give_name(unnamed_, temporary_ = temporary_beside(path_));
    if (code != 0) fail_file("write", path_, code);
  }
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) fail_file("write", path_, errno);
  temporary_.clear();
}

bool FileDraft::is_temporary(std::string_view file_name) {
  return file_name.size() == 28 && file_name.starts_with(".rowjit-") &&
         is_hex(file_name.substr(8, 16)) && file_name.ends_with(".tmp");
}

PendingFile::PendingFile(const fs::path& path, std::initializer_list<std::string_view> parts) {
  std::error_code ignored;
  // Replace the file that a link points to, not the link. A link that goes through /proc, as
  // /dev/stdout does, stands for a stream that is already open, even if that is a file.
  bool is_stream = false;
  fs::path target = path;
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, ignored); ++links) {
    is_stream =
        is_stream || fs::canonical(target.parent_path(), ignored).string().starts_with("/proc/");
    target = target.parent_path() / fs::read_symlink(target, ignored);
  }
  const fs::file_status status = fs::status(path, ignored);
  if (is_stream || (fs::exists(status) && !fs::is_regular_file(status))) {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (const int code = file.is_open() ? write_parts(file, parts) : errno)
      fail_file("write", path, code);
    return;
  }
  draft_.emplace(target, parts,
                 fs::exists(status) ? std::optional(status.permissions()) : std::nullopt);
}

void write_file(const fs::path& path, std::string_view contents) {
  PendingFile(path, {contents}).commit();
}

void make_directories(const fs::path& path, fs::perms permissions) {
  std::error_code error;
  if (fs::is_directory(path, error)) return;
  const fs::path last = path.has_filename() ? path : path.parent_path();
  error.clear();
  if (last.has_parent_path()) fs::create_directories(last.parent_path(), error);
  if (error) fail_file("create the directory", path, error.value());
  const int code = ::mkdir(last.c_str(), static_cast<mode_t>(permissions)) == 0 ? 0 : errno;
  if (code != 0 && !fs::is_directory(path, error)) fail_file("create the directory", path, code);
}

}  // namespace rowjit
