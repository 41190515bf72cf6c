// Which NVRTC this process uses. Finding out does not load it, which takes longer than a disk hit.
#pragma once

#include <filesystem>
#include <string>

namespace rowjit {

struct NvrtcFile {
  std::filesystem::path path;
  std::string build;  // 16 hex digits that tell it from other builds, wherever it lies.
};

// Throws if there is none.
const NvrtcFile& nvrtc_file();

}  // namespace rowjit
