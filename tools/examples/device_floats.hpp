// What the C++ examples share: memory from the CUDA runtime, and a check of a result.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline std::vector<float> some_values(std::size_t count) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = 4 * std::sin(static_cast<float>(i));
  return values;
}

class DeviceFloats {
 public:
  explicit DeviceFloats(const std::vector<float>& values) : count_(values.size()) {
    check(cudaMalloc(&data_, count_ * sizeof(float)));
    check(cudaMemcpy(data_, values.data(), count_ * sizeof(float), cudaMemcpyHostToDevice));
  }
  ~DeviceFloats() { cudaFree(data_); }
  DeviceFloats(const DeviceFloats&) = delete;
  DeviceFloats& operator=(const DeviceFloats&) = delete;

  [[nodiscard]] void* data() const { return data_; }

  void require(const std::vector<float>& wanted) const {
    std::vector<float> values(count_);
    check(cudaMemcpy(values.data(), data_, count_ * sizeof(float), cudaMemcpyDeviceToHost));
    for (std::size_t i = 0; i < count_; ++i) {
      if (!(std::abs(values[i] - wanted[i]) <= 2e-5F * std::abs(wanted[i])))
        throw std::runtime_error("the GPU's result differs from the reference");
    }
    std::puts("the GPU's result is right");
  }

 private:
  void* data_ = nullptr;
  std::size_t count_;
};

inline bool has_gpu() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess && count > 0) return true;
  std::puts("no GPU, so only the reference was computed");
  return false;
}
