// Device memory, and copies to and from it. All of it needs a current context.
#pragma once

#include <cstddef>
#include <memory>

#include "driver/context.hpp"
#include "driver/handle.hpp"

namespace rowjit {

class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(std::size_t bytes);

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(std::byte* data) const;
  };

  std::unique_ptr<std::byte, Free> data_;
  std::size_t size_ = 0;
};

// Either side may be host or device memory. It runs after the stream's work, and is waited for.
void copy_bytes(void* to, const void* from, std::size_t bytes, CUstream stream = nullptr);

void fill_bytes(void* to, unsigned char value, std::size_t bytes, CUstream stream = nullptr);

// Hands out memory in stream order, so that two streams never share a workspace.
class MemoryPool {
 public:
  explicit MemoryPool(CUdevice device);

  // Memory that is the stream's for the work enqueued during this object's life.
  class Lease {
   public:
    Lease(const MemoryPool& pool, std::size_t bytes, CUstream stream);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    [[nodiscard]] void* data() const;

   private:
    RelaxedCaptureScope relaxed_;  // Another stream may be being captured.
    CUdeviceptr address_ = 0;
    CUstream stream_;
  };

 private:
  Owned<CUmemoryPool, &DriverApi::cuMemPoolDestroy> pool_;
};

}  // namespace rowjit
