// Whole-file reads, and writes that leave either the complete file or nothing.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "support/descriptor.hpp"

namespace rowjit {

// Reads a file, a device or a pipe piece by piece.
class FileReader {
 public:
  explicit FileReader(std::filesystem::path path);

  // Fewer only at the end. Memory is taken as the bytes arrive, so `count` may be any number.
  std::string take(std::size_t count);

 private:
  std::filesystem::path path_;
  Descriptor file_;
};

std::string read_file(const std::filesystem::path& path,
                      std::size_t max_bytes = std::numeric_limits<std::size_t>::max());

// The start of a regular file. It gives nothing for any failure, and never waits on a pipe.
std::optional<std::string> try_read_start(const std::filesystem::path& path, std::size_t max_bytes);

// A file that takes the place of whatever is at `path` when it is published. Until then it has no
// name, where the file system allows, so that even a killed process leaves nothing behind.
class FileDraft {
 public:
  FileDraft(std::filesystem::path path, std::initializer_list<std::string_view> parts,
            std::optional<std::filesystem::perms> permissions);
  ~FileDraft();
  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;

  void publish();

  // Whether a file has the name that a draft gets where it needs one.
  static bool is_temporary(std::string_view file_name);

 private:
  std::filesystem::path path_;
  Descriptor unnamed_;
  std::filesystem::path temporary_;
};

// A draft for a path that a user has named. Links are followed and permissions kept, and a device
// or a pipe, which cannot be replaced, is written to directly.
class PendingFile {
 public:
  PendingFile(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

  void commit() {
    if (draft_) draft_->publish();
  }

 private:
  std::optional<FileDraft> draft_;
};

void write_file(const std::filesystem::path& path, std::string_view contents);

// The last one gets `permissions`, less the umask, if it is new.
void make_directories(const std::filesystem::path& path,
                      std::filesystem::perms permissions = std::filesystem::perms::all);

}  // namespace rowjit
