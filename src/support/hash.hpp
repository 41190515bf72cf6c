// A 128-bit digest, for cache keys and checksums.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace rowjit {

struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;  // NOLINT(modernize-use-nullptr)
};

Digest digest_of(std::string_view bytes);
std::string to_hex(const Digest& digest);

}  // namespace rowjit
