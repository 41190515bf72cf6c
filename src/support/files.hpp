// Whole-file reads, and writes that leave either the complete file or nothing.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>

namespace rowjit {

std::string read_file(const std::filesystem::path& path,
                      std::size_t max_bytes = std::numeric_limits<std::size_t>::max());

// A file written under a temporary name, which takes the place of `path` when it is committed.
// A device or a pipe cannot be replaced, and is written to directly.
class PendingFile {
 public:
  PendingFile(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
};

void write_file(const std::filesystem::path& path, std::string_view contents);

void make_directories(const std::filesystem::path& path);

}  // namespace rowjit
