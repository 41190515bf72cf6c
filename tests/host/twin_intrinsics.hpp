// The host twin of templates/intrinsics.cuh. It takes that header's include guard, so generated
// source that follows it compiles for the CPU, unchanged.
#ifndef ROWJIT_INTRINSICS_CUH
#define ROWJIT_INTRINSICS_CUH

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "host/twin.hpp"

#define ROWJIT_DEVICE inline
#define ROWJIT_DEVICE_CALLED
// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own words
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
// NOLINTEND(bugprone-reserved-identifier)

namespace twin {

inline thread_local Hardware* hardware = nullptr;

template <class... Parameters, std::size_t... Index>
void call_unpacked(void (*kernel)(Parameters...), void** arguments,
                   std::index_sequence<Index...> /*indices*/) {
  kernel(*static_cast<Parameters*>(arguments[Index])...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), Hardware* machine, void** arguments) {
  hardware = machine;
  call_unpacked(kernel, arguments, std::index_sequence_for<Parameters...>{});
}

}  // namespace twin

namespace rowjit::device {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

struct alignas(16) Pack {
  u32 words[4];  // NOLINT(modernize-avoid-c-arrays): as on the device
};

template <class To, class From>
To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

inline u32 thread_index() { return twin::hardware->thread; }
inline u32 block_index() { return twin::hardware->block; }
inline u32 block_count() { return twin::hardware->blocks; }

template <class Shared>
Shared& shared_memory() {
  return *reinterpret_cast<Shared*>(twin::hardware->shared);
}

inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(static_cast<const std::byte*>(pointer) - twin::hardware->shared);
}

inline void read_checked(void* to, const void* from, std::size_t bytes, std::size_t alignment) {
  twin::hardware->check_access(from, bytes, alignment, false);
  std::memcpy(to, from, bytes);
}

inline void write_checked(void* to, const void* from, std::size_t bytes, std::size_t alignment) {
  twin::hardware->check_access(to, bytes, alignment, true);
  std::memcpy(to, from, bytes);
}

template <class T>
T load(const T* from) {
  T value;
  read_checked(&value, from, sizeof(T), alignof(T));
  return value;
}

template <class T>
void store(T* to, const T& value) {
  write_checked(to, &value, sizeof(T), alignof(T));
}

enum class Reuse { maybe, none };

inline void load_global(bool wanted, const void* from, Pack& pack, Reuse /*reuse*/) {
  if (wanted) read_checked(&pack, from, sizeof pack, sizeof pack);
}

inline void store_global(bool wanted, void* to, const Pack& pack, Reuse /*reuse*/) {
  if (wanted) write_checked(to, &pack, sizeof pack, sizeof pack);
}

template <int Bytes>
auto load_element(bool wanted, const void* from) {
  std::conditional_t<Bytes == 8, u64, u32> bits = 0;
  if (wanted) read_checked(&bits, from, Bytes, Bytes);
  return bits;
}

template <int Bytes, class Bits>
void store_element(bool wanted, void* to, Bits bits) {
  if (wanted) write_checked(to, &bits, Bytes, Bytes);
}

inline void trap() { twin::hardware->fail("trap"); }

inline void prefetch_line(const void* address) {
  twin::hardware->check_access(address, 1, 1, false);
}

inline u32 draw_ticket(u32* counter) {
  const u32 before = load(counter);
  store(counter, before + 1);
  return before;
}

inline void count_as_done(u32* counter) { draw_ticket(counter); }

// Blocks run one after another, so what is not done yet never will be.
inline void wait_for_count(const u32* counter, u32 least) {
  if (load(counter) < least) twin::hardware->fail("wait for a block that has not started");
}

template <int Bytes>
auto load_shared(u32 from) {
  std::conditional_t<Bytes == sizeof(Pack), Pack, std::conditional_t<Bytes == 8, u64, u32>> bits{};
  read_checked(&bits, twin::hardware->shared + from, Bytes, Bytes);
  return bits;
}

template <int Bytes, class Bits>
void store_shared(u32 to, Bits bits) {
  write_checked(twin::hardware->shared + to, &bits, Bytes, Bytes);
}

inline u32 add_to_shared(u32* word, u32 value) {
  const u32 before = load(word);
  store(word, before + value);
  return before;
}

template <class Word>
void raise_shared(Word* word, Word least) {
  if (load(word) < least) store(word, least);
}

inline void start_pack_copy(bool wanted, u32 to, const void* from) {
  if (wanted) twin::hardware->start_pack_copy(twin::hardware->shared + to, from);
}

inline void wait_for_pack_copies() { twin::hardware->wait_for_pack_copies(); }

inline void forget_word(u32& /*word*/) {}
inline void work_out(const void* /*address*/) {}

template <class T>
T forgotten(T value) {
  return value;
}

inline float fast_exp2(float x) {
  const float y = std::exp2(x);
  return y < std::numeric_limits<float>::min() ? 0 : y;
}

inline float fast_sqrt(float x) { return std::sqrt(x); }
inline float fast_rsqrt(float x) { return 1 / std::sqrt(x); }
inline float fast_log2(float x) { return std::log2(x); }

inline void multiply_wide(u32 a, u32 b, u32& low, u32& high) {
  low = a * b;
  high = static_cast<u32>(u64{a} * b >> 32);
}

inline u64 multiply_high(u64 a, u64 b) { return static_cast<u64>(__uint128_t{a} * b >> 64); }

inline int count_bits(u32 word) { return __builtin_popcount(word); }
inline int bit_length(u64 word) { return word == 0 ? 0 : 64 - __builtin_clzll(word); }
inline int lowest_bit(u64 word) { return __builtin_ctzll(word); }

inline float fast_reciprocal(float x) { return 1 / x; }
inline float maximum(float a, float b) { return a > b || std::isnan(a) ? a : b; }
inline float minimum(float a, float b) { return a < b || std::isnan(a) ? a : b; }

template <class Real>
Real toward_zero(u64 value) {
  const auto near = static_cast<Real>(value);
  return static_cast<long double>(near) > value ? std::nextafter(near, Real{0}) : near;
}
inline float float_toward_zero(u32 value) { return toward_zero<float>(value); }
inline double double_toward_zero(u64 value) { return toward_zero<double>(value); }

inline i64 truncate(double value) {
  if (std::abs(value) < 0x1p63) return static_cast<i64>(value);
  return value < 0 ? std::numeric_limits<i64>::min() : std::numeric_limits<i64>::max();
}

inline double normal_quantile(double p) { return twin::normal_quantile(p); }

inline float f16_to_float(u16 bits) { return twin::f16_to_float(bits); }
inline u32 floats_to_f16(float low, float high) { return twin::narrow_pair(false, low, high); }
inline u32 floats_to_bf16(float low, float high) { return twin::narrow_pair(true, low, high); }

template <bool IsSigned>
u32 float_to_byte(float value) {
  const float held = std::fmin(std::fmax(value, IsSigned ? -128 : 0), IsSigned ? 127 : 255);
  return std::isnan(value) ? 0 : static_cast<u32>(std::lrint(held)) & 0xffU;
}

template <class T>
T shuffle_xor(T value, int lane_mask) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = twin::hardware->shuffle_xor(bits, lane_mask);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline float warp_maximum(float value) {
  for (int mask = 16; mask > 0; mask /= 2) value = maximum(value, shuffle_xor(value, mask));
  return value;
}

inline u32 lanes_where(bool condition) { return twin::hardware->lanes_where(condition); }
inline void sync_warp() { lanes_where(false); }
inline void sync_block() { twin::hardware->sync_block(); }
inline void wait_for_previous_kernel() { twin::hardware->wait_for_previous_kernel(); }
inline void let_next_kernel_start() {}
inline void cluster_arrive() { twin::hardware->cluster_arrive(); }
inline void cluster_wait() { twin::hardware->cluster_wait(); }

inline void cluster_release() { cluster_arrive(); }
inline void cluster_publish() { cluster_arrive(); }

template <class T>
T* counterpart_in_block(int rank, T* own) {
  return static_cast<T*>(twin::hardware->counterpart_in_block(rank, own));
}

inline void open_mailbox(u64* mailbox, u32 expected_bytes) {
  twin::hardware->open_mailbox(mailbox, expected_bytes);
}

inline void open_mailbox_for_round(u64* mailbox, u32 expected_bytes) {
  sync_warp();
  if (thread_index() == 0) open_mailbox(mailbox, expected_bytes);
}

inline void close_mailbox(u64* mailbox) { twin::hardware->close_mailbox(mailbox); }

inline void send_to_block(int rank, u64* slot, u64 value, u64* mailbox) {
  twin::hardware->send_to_block(rank, slot, value, mailbox);
}

inline void wait_for_mailbox(u64* mailbox) { twin::hardware->wait_for_mailbox(mailbox); }

}  // namespace rowjit::device

#endif
