#include "driver/module.hpp"

#include <array>

#include "support/cuda_limits.hpp"

namespace rowjit {
namespace {

// A kernel must ask for more than this.
constexpr std::size_t kDefaultSharedBytes = std::size_t{48} * 1024;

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
  const CUlaunchConfig config{.gridDimX = blocks,
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = static_cast<unsigned>(shape_.threads),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(shape_.shared_bytes),
                              .hStream = stream,
                              .attrs = attributes.data(),
                              .numAttrs = count};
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

Module::Module(const std::string& image) {
  CUlibrary library = nullptr;
  check_cuda(
      driver().cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "load a compiled kernel");
  library_.reset(library);
}

Entry Module::entry(const std::string& name, const LaunchShape& shape, CUdevice device) const {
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
  CUfunction loaded = nullptr;
  check_cuda(api.cuKernelGetFunction(&loaded, kernel), action);
  return {kernel, shape};
}

}  // namespace rowjit
