// A 128-bit digest, for cache keys and checksums.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rowjit {

struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  bool operator==(const Digest&) const = default;
};

Digest digest_of(std::string_view bytes);
std::string to_hex(const Digest& digest);

}  // namespace rowjit
