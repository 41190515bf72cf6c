// The files of templates/, embedded at build time.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rowjit {

struct TemplateFile {
  std::string_view name;
  std::string_view text;
};

std::span<const TemplateFile> template_files();

// Replaces each #include of a template by its text, once, so that the source stands alone.
std::string inline_templates(std::string_view source);

}  // namespace rowjit
