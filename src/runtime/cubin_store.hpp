// Gets a kernel's cubin: from the disk cache, or else from NVRTC.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>

#include "compile/disk_cache.hpp"
#include "rowjit/engine.hpp"

namespace rowjit {

// A cache or dump directory that cannot be written costs one warning, and never the call.
class CubinStore {
 public:
  explicit CubinStore(const EngineOptions& options);

  std::string get(const CompileRequest& request);

  [[nodiscard]] EngineCounters counters() const { return {disk_hits_, compiles_}; }

 private:
  void dump(const CompileRequest& request);
  void save(const Digest& key, const std::string& cubin);

  std::optional<DiskCache> cache_;
  std::filesystem::path dump_dir_;
  bool lacks_cache_dir_ = false;
  bool logs_ = false;
  std::atomic<std::uint64_t> disk_hits_ = 0;
  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic_flag has_warned_of_cache_;
  std::atomic_flag has_warned_of_dump_;
};

}  // namespace rowjit
