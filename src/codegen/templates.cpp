#include "codegen/templates.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"

namespace rowjit {
namespace {

constexpr std::string_view kInclude = "#include \"";

void expand(std::string_view source, std::set<std::string_view>& included, std::string& result) {
  while (!source.empty()) {
    const std::string_view line =
        source.substr(0, std::min(source.find('\n'), source.size() - 1) + 1);
    source.remove_prefix(line.size());
    if (!line.starts_with(kInclude)) {
      if (line != "\n" || !result.ends_with("\n\n")) result += line;
      continue;
    }
    const std::string_view name = line.substr(kInclude.size(), line.rfind('"') - kInclude.size());
    const std::span<const TemplateFile> files = template_files();
    const auto file = std::ranges::find(files, name, &TemplateFile::name);
    if (file == files.end()) fail_internal("there is no template {}", name);
    if (included.insert(name).second) {
      expand(file->text, included, result);
      result += "\n";
    }
  }
}

}  // namespace

std::string inline_templates(std::string_view source) {
  std::set<std::string_view> included;
  std::string result;
  expand(source, included, result);
  return result;
}

}  // namespace rowjit
