// A shared library opened at run time. It stays loaded until the process ends.
#pragma once

#include <optional>
#include <string>

// The name that a symbol has after macro expansion: cuda.h turns cuMemAlloc into cuMemAlloc_v2,
// and the driver exports both.
#define ROWJIT_SYMBOL_NAME(symbol) ROWJIT_STRINGIFY(symbol)
#define ROWJIT_STRINGIFY(text) #text

namespace rowjit {

class SharedLibrary {
 public:
  // On failure `reason` receives the loader's message.
  static std::optional<SharedLibrary> open(const std::string& path, std::string& reason);

  template <class Function>
  void resolve(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(address_of(name));
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  [[nodiscard]] void* address_of(const char* name) const;

  void* handle_;
  std::string path_;
};

}  // namespace rowjit
