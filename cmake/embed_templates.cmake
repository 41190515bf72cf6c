# Writes OUTPUT, a C++ file that holds the text of each file in the list TEMPLATES.
set(entries "")
foreach(path IN LISTS TEMPLATES)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" text)
  string(APPEND entries "      {\"${name}\", R\"template(${text})template\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "// Generated from templates/.
#include \"codegen/templates.hpp\"

std::span<const rowjit::TemplateFile> rowjit::template_files() {
  static constexpr TemplateFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
