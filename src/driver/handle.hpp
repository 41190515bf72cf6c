// Ownership of a driver handle.
#pragma once

#include <memory>
#include <type_traits>

#include "driver/api.hpp"

namespace rowjit {

template <auto Destroy>
struct HandleDeleter {
  void operator()(auto* handle) const {
    warn_cuda((driver().*Destroy)(handle), "release a CUDA resource");
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, HandleDeleter<Destroy>>;

}  // namespace rowjit
