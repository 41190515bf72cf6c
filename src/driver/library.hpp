// Compiled code in the driver, and its launch.
#pragma once

#include <cstddef>
#include <string>

#include "driver/handle.hpp"

namespace rowjit {

// A kernel must ask for leave to have larger clusters.
inline constexpr int kPortableClusterBlocks = 8;

struct LaunchShape {
  int threads = 0;
  int cluster_blocks = 1;
  std::size_t shared_bytes = 0;
  bool dependent_launch = false;
};

// A kernel that any context of its device can launch, for as long as its module lives.
class Entry {
 public:
  Entry(CUkernel kernel, const LaunchShape& shape) : kernel_(kernel), shape_(shape) {}

  void launch(unsigned blocks, void** arguments, CUstream stream) const;

  // Loads it into the current context, which its first launch there would do otherwise.
  CUfunction load() const;

  // How many of its blocks an SM runs at once. It needs a current context.
  [[nodiscard]] int blocks_per_sm() const;

  // How many of its clusters the GPU runs at once. It needs a current context.
  [[nodiscard]] int resident_clusters() const;

  // The most of its blocks that the GPU can place as one cluster. It needs a current context.
  [[nodiscard]] int largest_cluster() const;

 private:
  CUkernel kernel_;
  LaunchShape shape_;
};

class Library {
 public:
  // From a cubin, or from PTX, which the driver then compiles.
  explicit Library(const std::string& image);

  // Also loads it into the current context.
  [[nodiscard]] Entry entry(const std::string& name, LaunchShape shape, CUdevice device) const;

 private:
  Owned<CUlibrary, &DriverApi::cuLibraryUnload> library_;
};

}  // namespace rowjit
