#include "driver/library.hpp"

#include <array>

namespace rowjit {
namespace {

// A kernel must ask for more than this.
constexpr std::size_t kDefaultSharedBytes = std::size_t{48} * 1024;

// Before CUDA 12.3 a graph has no edge for it. The same kernel is right without the attribute.
constexpr int kFirstToCaptureDependentLaunch = 12030;

CUlaunchConfig config_of(const LaunchShape& shape, unsigned blocks, CUstream stream) {
  return {.gridDimX = blocks,
          .gridDimY = 1,
          .gridDimZ = 1,
          .blockDimX = static_cast<unsigned>(shape.threads),
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = static_cast<unsigned>(shape.shared_bytes),
          .hStream = stream,
          .attrs = nullptr,
          .numAttrs = 0};
}

}  // namespace

void Entry::launch(unsigned blocks, void** arguments, CUstream stream) const {
  std::array<CUlaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (shape_.cluster_blocks > 1) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {static_cast<unsigned>(shape_.cluster_blocks), 1, 1};
  }
  if (shape_.dependent_launch) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  CUlaunchConfig config = config_of(shape_, blocks, stream);
  config.attrs = attributes.data();
  config.numAttrs = count;
  check_cuda(
      driver().cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel_), arguments, nullptr),
      "launch a kernel");
}

CUfunction Entry::load() const {
  CUfunction function = nullptr;
  check_cuda(driver().cuKernelGetFunction(&function, kernel_), "load a kernel");
  return function;
}

int Entry::blocks_per_sm() const {
  int blocks = 0;
  check_cuda(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, load(), shape_.threads,
                                                                  shape_.shared_bytes),
             "find a kernel's occupancy");
  return blocks;
}

int Entry::resident_clusters() const {
  CUlaunchAttribute cluster{};
  cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  cluster.value.clusterDim = {static_cast<unsigned>(shape_.cluster_blocks), 1, 1};
  CUlaunchConfig config = config_of(shape_, shape_.cluster_blocks, nullptr);
  config.attrs = &cluster;
  config.numAttrs = 1;
  int clusters = 0;
  check_cuda(driver().cuOccupancyMaxActiveClusters(&clusters, load(), &config),
             "find a kernel's occupancy");
  return clusters;
}

int Entry::largest_cluster() const {
  const CUlaunchConfig config = config_of(shape_, shape_.cluster_blocks, nullptr);
  int blocks = 0;
  check_cuda(driver().cuOccupancyMaxPotentialClusterSize(&blocks, load(), &config),
             "find the largest cluster");
  return blocks;
}

Library::Library(const std::string& image) {
  CUlibrary library = nullptr;
  check_cuda(
      driver().cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "load a compiled kernel");
  library_.reset(library);
}

Entry Library::entry(const std::string& name, LaunchShape shape, CUdevice device) const {
  const DriverApi& api = driver();
  const std::string action = "load the kernel " + name;
  CUkernel kernel = nullptr;
  check_cuda(api.cuLibraryGetKernel(&kernel, library_.get(), name.c_str()), action);
  if (shape.shared_bytes > kDefaultSharedBytes) {
    check_cuda(api.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        static_cast<int>(shape.shared_bytes), kernel, device),
               action);
  }
  if (shape.cluster_blocks > kPortableClusterBlocks) {
    check_cuda(api.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
                                        kernel, device),
               action);
  }
  shape.dependent_launch &= api.version >= kFirstToCaptureDependentLaunch;
  const Entry entry(kernel, shape);
  entry.load();
  return entry;
}

}  // namespace rowjit
