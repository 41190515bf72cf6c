// Files that are built into the library.
#pragma once

#include <span>
#include <string_view>

namespace rowjit {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

std::span<const EmbeddedFile> template_files();  // Of templates/.
std::span<const EmbeddedFile> tuned_files();     // Of configs/tuned/.

}  // namespace rowjit
