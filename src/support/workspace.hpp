// Where a call's workspace comes from, if not from the engine's pool.
#pragma once

#include <cstddef>
#include <span>

namespace rowjit {

// A framework's allocator.
class WorkspaceSource {
 public:
  // Device memory that stays the call's until its work is done. Null leaves it to the pool.
  virtual void* allocate(std::size_t bytes) = 0;

 protected:
  ~WorkspaceSource() = default;
};

struct Workspace {
  std::span<std::byte> memory = {};  // It goes first.
  WorkspaceSource* source = nullptr;

  [[nodiscard]] bool needs_pool() const { return memory.data() == nullptr && source == nullptr; }
};

}  // namespace rowjit
