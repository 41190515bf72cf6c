#include "support/shared_library.hpp"

#include <dlfcn.h>

#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit {

std::optional<SharedLibrary> SharedLibrary::open(const std::string& path, std::string& reason) {
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    return SharedLibrary(handle, path);
  }
  reason = dlerror();
  return std::nullopt;
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    fail_environment("{} has no function {}; rowjit needs that of CUDA 12 or later", quote(path_),
                     name);
  }
  return address;
}

}  // namespace rowjit
