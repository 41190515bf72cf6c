// Compiled kernels on disk, one file each. An entry that is damaged in any way is a miss.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "compile/nvrtc.hpp"
#include "support/hash.hpp"

namespace rowjit {

// Covers everything that decides a cubin's bytes, and no path.
Digest cache_key(const CompileRequest& request, std::string_view compiler_version);

class DiskCache {
 public:
  explicit DiskCache(std::filesystem::path directory) : directory_(std::move(directory)) {}

  [[nodiscard]] std::optional<std::string> find(const Digest& key) const;

  // Readers see the whole entry or none. Throws if it cannot be written.
  void store(const Digest& key, std::string_view cubin) const;

  [[nodiscard]] std::filesystem::path path_of(const Digest& key) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace rowjit
