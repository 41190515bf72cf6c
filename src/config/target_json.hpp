// A GPU's facts as JSON, so that another machine can compile for it.
#pragma once

#include <filesystem>
#include <string>

#include "schedule/target.hpp"

namespace rowjit {

// `name` is for people, and nothing is decided by it.
std::string target_text(const Target& target, const std::string& name);

Target read_target(const std::filesystem::path& path);

}  // namespace rowjit
