// A GPU's facts as JSON, so that another machine can compile for it.
#pragma once

#include <filesystem>
#include <string>

#include "schedule/target.hpp"

namespace rowjit {

std::string target_text(const NamedTarget& gpu);
NamedTarget read_target(const std::filesystem::path& path);

}  // namespace rowjit
