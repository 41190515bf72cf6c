// Limits of CUDA that both scheduling and launching must know.
#pragma once

namespace rowjit {

// Every GPU with clusters has room for this many blocks. A kernel must ask for more.
inline constexpr int kPortableClusterBlocks = 8;

}  // namespace rowjit
