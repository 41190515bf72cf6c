// All inline PTX and hardware intrinsics. The tests swap this header for a twin that runs on a CPU.
#ifndef ROWJIT_INTRINSICS_CUH
#define ROWJIT_INTRINSICS_CUH

#define ROWJIT_DEVICE __device__ __forceinline__
#define ROWJIT_DEVICE_CALLED __device__ __noinline__

namespace rowjit::device {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// What one wide access moves.
struct alignas(16) Pack {
  u32 words[4];
};

template <class To, class From>
ROWJIT_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

ROWJIT_DEVICE u32 thread_index() { return threadIdx.x; }
ROWJIT_DEVICE u32 block_index() { return blockIdx.x; }
ROWJIT_DEVICE u32 block_count() { return gridDim.x; }
ROWJIT_DEVICE void trap() { __trap(); }

// Memory.

template <class Shared>
ROWJIT_DEVICE Shared& shared_memory() {
  extern __shared__ __align__(128) unsigned char shared_bytes[];
  return *reinterpret_cast<Shared*>(shared_bytes);
}

ROWJIT_DEVICE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

ROWJIT_DEVICE u64 global_address(const void* pointer) { return __cvta_generic_to_global(pointer); }

template <class T>
ROWJIT_DEVICE T load(const T* from) {
  return *from;
}

template <class T>
ROWJIT_DEVICE void store(T* to, const T& value) {
  *to = value;
}

// Whether the L2 cache should expect to be asked for the same memory again.
enum class Reuse { maybe, none };

// The accesses below happen only if `wanted`. A predicate costs less than a branch, both to run
// and to compile.

ROWJIT_DEVICE void load_global(bool wanted, const void* from, Pack& pack, Reuse reuse) {
  if (reuse == Reuse::none) {
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];}"
        : "+r"(pack.words[0]), "+r"(pack.words[1]), "+r"(pack.words[2]), "+r"(pack.words[3])
        : "l"(global_address(from)), "r"(u32{wanted}));
  } else {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4];}"
                 : "+r"(pack.words[0]), "+r"(pack.words[1]), "+r"(pack.words[2]),
                   "+r"(pack.words[3])
                 : "l"(global_address(from)), "r"(u32{wanted}));
  }
}

ROWJIT_DEVICE void store_global(bool wanted, void* to, const Pack& pack, Reuse reuse) {
  if (reuse == Reuse::none) {
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};}" ::
            "l"(global_address(to)),
        "r"(pack.words[0]), "r"(pack.words[1]), "r"(pack.words[2]), "r"(pack.words[3]),
        "r"(u32{wanted}));
  } else {
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.v4.u32 [%0], {%1, %2, %3, %4};}" ::"l"(
            global_address(to)),
        "r"(pack.words[0]), "r"(pack.words[1]), "r"(pack.words[2]), "r"(pack.words[3]),
        "r"(u32{wanted}));
  }
}

// The bits of an element of `Bytes` bytes, or 0.
template <int Bytes>
ROWJIT_DEVICE auto load_element(bool wanted, const void* from) {
  if constexpr (Bytes == 8) {
    u64 bits = 0;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u64 %0, [%1];}"
                 : "+l"(bits)
                 : "l"(global_address(from)), "r"(u32{wanted}));
    return bits;
  } else {
    u32 bits = 0;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u%3 %0, [%1];}"
                 : "+r"(bits)
                 : "l"(global_address(from)), "r"(u32{wanted}), "n"(8 * Bytes));
    return bits;
  }
}

template <int Bytes, class Bits>
ROWJIT_DEVICE void store_element(bool wanted, void* to, Bits bits) {
  if constexpr (Bytes == 8) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p st.global.u64 [%0], %1;}" ::"l"(
                     global_address(to)),
                 "l"(bits), "r"(u32{wanted}));
  } else {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p st.global.u%3 [%0], %1;}" ::"l"(
                     global_address(to)),
                 "r"(bits), "r"(u32{wanted}), "n"(8 * Bytes));
  }
}

// Starts to bring the line of this address into the L2 cache.
ROWJIT_DEVICE void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global_address(address)));
}

// Counters that the blocks of a launch share. A block that has waited for a count sees what those
// that counted had written before.

ROWJIT_DEVICE u32 draw_ticket(u32* counter) { return atomicAdd(counter, 1); }

ROWJIT_DEVICE void count_as_done(u32* counter) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(global_address(counter)) : "memory");
}

ROWJIT_DEVICE void wait_for_count(const u32* counter, u32 least) {
  u32 count = 0;
  while (count < least) {
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                 : "=r"(count)
                 : "l"(global_address(counter))
                 : "memory");
  }
}

// Shared memory by its 32-bit address. These move the bits of an element of `Bytes` bytes, and are
// never merged with an earlier access, so that no register is spent on remembering one.

template <int Bytes>
ROWJIT_DEVICE auto load_shared(u32 from) {
  if constexpr (Bytes == sizeof(Pack)) {
    Pack pack;
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pack.words[0]), "=r"(pack.words[1]), "=r"(pack.words[2]),
                   "=r"(pack.words[3])
                 : "r"(from));
    return pack;
  } else if constexpr (Bytes == 8) {
    u64 bits;
    asm volatile("ld.shared.u64 %0, [%1];" : "=l"(bits) : "r"(from));
    return bits;
  } else {
    u32 bits;
    asm volatile("ld.shared.u%2 %0, [%1];" : "=r"(bits) : "r"(from), "n"(8 * Bytes));
    return bits;
  }
}

template <int Bytes, class Bits>
ROWJIT_DEVICE void store_shared(u32 to, Bits bits) {
  if constexpr (Bytes == sizeof(Pack)) {
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(bits.words[0]),
                 "r"(bits.words[1]), "r"(bits.words[2]), "r"(bits.words[3]));
  } else if constexpr (Bytes == 8) {
    asm volatile("st.shared.u64 [%0], %1;" ::"r"(to), "l"(bits));
  } else {
    asm volatile("st.shared.u%2 [%0], %1;" ::"r"(to), "r"(bits), "n"(8 * Bytes));
  }
}

// Returns what was there before.
ROWJIT_DEVICE u32 add_to_shared(u32* word, u32 value) { return atomicAdd(word, value); }

template <class Word>
ROWJIT_DEVICE void raise_shared(Word* word, Word least) {
  atomicMax(word, least);
}

// From global to shared memory. The pack has arrived only after wait_for_pack_copies().
// It takes no Reuse: ptxas 13.0 can turn a cache policy for it into an illegal instruction.
ROWJIT_DEVICE void start_pack_copy(bool wanted, u32 to, const void* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16;}" ::"r"(
          to),
      "l"(global_address(from)), "r"(u32{wanted}));
#else
  asm volatile(
      "{.reg .pred p; .reg .u32 a, b, c, d; setp.ne.u32 p, %2, 0;"
      "@p ld.global.v4.u32 {a, b, c, d}, [%1]; @p st.shared.v4.u32 [%0], {a, b, c, d};}" ::"r"(to),
      "l"(global_address(from)), "r"(u32{wanted}));
#endif
}

ROWJIT_DEVICE void wait_for_pack_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Hides where a word came from, so that the compiler neither keeps what it derived from the word
// nor computes the word again.
ROWJIT_DEVICE void forget_word(u32& word) { asm volatile("" : "+r"(word)); }

// Has the compiler work the address out here, and not where it is first used.
ROWJIT_DEVICE void work_out(const void* address) {
  asm volatile("" ::"l"(global_address(address)));
}

// As forget_word(), for an address or a stride.
template <class T>
ROWJIT_DEVICE T forgotten(T value) {
  asm volatile("" : "+l"(value));
  return value;
}

// Arithmetic.

// Within 2 units in the last place; results below the smallest normal become zero.
ROWJIT_DEVICE float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Within 2^-22, or 2 units in the last place if that is more, for a normal x.
ROWJIT_DEVICE float fast_log2(float x) {
  float y;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Within 1 unit in the last place.
ROWJIT_DEVICE float fast_sqrt(float x) {
  float y;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Within 2 units in the last place.
ROWJIT_DEVICE float fast_rsqrt(float x) {
  float y;
  asm("rsqrt.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Written as a product of 64 bits, it costs one more addition.
ROWJIT_DEVICE void multiply_wide(u32 a, u32 b, u32& low, u32& high) {
  asm("{.reg .u64 product; mul.wide.u32 product, %2, %3; mov.b64 {%0, %1}, product;}"
      : "=r"(low), "=r"(high)
      : "r"(a), "r"(b));
}

ROWJIT_DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

ROWJIT_DEVICE int count_bits(u32 word) { return __popc(word); }
ROWJIT_DEVICE int bit_length(u32 word) { return 32 - __clz(word); }
ROWJIT_DEVICE int bit_length(u64 word) { return 64 - __clzll(word); }

// Some bit must be set.
ROWJIT_DEVICE int lowest_bit(u32 word) { return __ffs(word) - 1; }
ROWJIT_DEVICE int lowest_bit(u64 word) { return __ffsll(word) - 1; }

// Within 1 unit in the last place, where x and the result are normal.
ROWJIT_DEVICE float fast_reciprocal(float x) {
  float y;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

ROWJIT_DEVICE float maximum(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

ROWJIT_DEVICE float minimum(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a < b || a != a ? a : b;
#endif
}

ROWJIT_DEVICE float float_toward_zero(u32 value) { return __uint2float_rz(value); }
ROWJIT_DEVICE double double_toward_zero(u64 value) { return __ull2double_rz(value); }

// These saturate.
ROWJIT_DEVICE i64 truncate(float value) { return __float2ll_rz(value); }
ROWJIT_DEVICE i64 truncate(double value) { return __double2ll_rz(value); }

ROWJIT_DEVICE double normal_quantile(double p) { return ::normcdfinv(p); }

ROWJIT_DEVICE float f16_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

ROWJIT_DEVICE u32 floats_to_f16(float low, float high) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
  asm("{.reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
      : "=r"(pair)
      : "f"(low), "f"(high));
#endif
  return pair;
}

ROWJIT_DEVICE u32 floats_to_bf16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  const auto round_to_even = [](float value) {
    const u32 bits = bit_cast<u32>(value);
    return value != value ? 0x7fffU : (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16;
  };
  return round_to_even(low) | round_to_even(high) << 16;
#endif
}

// Rounds to nearest and saturates. NaN gives 0.
template <bool IsSigned>
ROWJIT_DEVICE u32 float_to_byte(float value) {
  u32 bits;
  if constexpr (IsSigned) {
    asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(bits) : "f"(value));
  } else {
    asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(bits) : "f"(value));
  }
  return bits & 0xffU;
}

// Older GPUs take the conversions of eight_bits.cuh, which give the same bytes.
#if __CUDA_ARCH__ >= 890
#define ROWJIT_CONVERTS_FLOAT8

ROWJIT_DEVICE u32 floats_to_e4m3(float low, float high) {
  u16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}

ROWJIT_DEVICE u32 floats_to_e5m2(float low, float high) {
  u16 pair;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}

// Element `at` of a pair.
ROWJIT_DEVICE float e4m3_to_float(u16 pair, int at) {
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return f16_to_float(static_cast<u16>(halves >> 16 * at));
}

#endif

// Warps and blocks. Every lane of a warp takes part in a shuffle.

template <class T>
ROWJIT_DEVICE T shuffle_xor(T value, int lane_mask) {
  return __shfl_xor_sync(0xffffffffU, value, lane_mask);
}

ROWJIT_DEVICE float warp_maximum(float value) {
#if __CUDA_ARCH__ >= 800
  // One integer reduction in place of five shuffles. With the magnitude of negative values
  // inverted, floats order as integers do, and the NaN that `maximum` returns is the largest.
  const auto invert_if_negative = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
  const int key = invert_if_negative(bit_cast<int>(maximum(value, value)));
  return bit_cast<float>(invert_if_negative(__reduce_max_sync(0xffffffffU, key)));
#else
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) value = maximum(value, shuffle_xor(value, mask));
  return value;
#endif
}

#if __CUDA_ARCH__ >= 800
#define ROWJIT_REDUCES_WORDS

ROWJIT_DEVICE u32 warp_maximum(u32 word) { return __reduce_max_sync(0xffffffffU, word); }
ROWJIT_DEVICE u32 warp_minimum(u32 word) { return __reduce_min_sync(0xffffffffU, word); }
ROWJIT_DEVICE u32 warp_sum(u32 word) { return __reduce_add_sync(0xffffffffU, word); }

#endif

// A bit for each lane.
ROWJIT_DEVICE u32 lanes_where(bool condition) { return __ballot_sync(0xffffffffU, condition); }

ROWJIT_DEVICE void sync_warp() { __syncwarp(); }
ROWJIT_DEVICE void sync_block() { __syncthreads(); }

#if __CUDA_ARCH__ >= 900

// Programmatic dependent launch. No global memory may be touched before the wait.

ROWJIT_DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
ROWJIT_DEVICE void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }

// Clusters. A mailbox is an mbarrier that counts the bytes sent to a block.

ROWJIT_DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;"); }
ROWJIT_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// The blocks that wait then see what this one has written.
ROWJIT_DEVICE void cluster_release() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }

// The same for what it has written to its own shared memory, which needs no wait for the L2 cache.
ROWJIT_DEVICE void cluster_publish() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  cluster_arrive();
#else
  cluster_release();
#endif
}

// What lies at the same place in the shared memory of block `rank`.
template <class T>
ROWJIT_DEVICE T* counterpart_in_block(int rank, T* own) {
  T* other;
  asm("mapa.u64 %0, %1, %2;" : "=l"(other) : "l"(own), "r"(rank));
  return other;
}

ROWJIT_DEVICE void open_mailbox(u64* mailbox, u32 expected_bytes) {
  asm volatile(
      "mbarrier.init.shared.b64 [%0], 1;"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
      "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(mailbox)),
      "r"(expected_bytes)
      : "memory");
}

// The same within a loop, called by the whole block. There the assembler may have the whole warp
// make the first step, which racecheck takes for a race with the second unless the warp meets.
ROWJIT_DEVICE void open_mailbox_for_round(u64* mailbox, u32 expected_bytes) {
  asm volatile(
      "{.reg .pred first;"
      "setp.eq.u32 first, %2, 0;"
      "@first mbarrier.init.shared.b64 [%0], 1;"
      "bar.warp.sync 0xffffffff;"
      "@first mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
      "@first fence.mbarrier_init.release.cluster;}" ::"r"(shared_address(mailbox)),
      "r"(expected_bytes), "r"(thread_index())
      : "memory");
}

ROWJIT_DEVICE void close_mailbox(u64* mailbox) {
  asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(shared_address(mailbox)) : "memory");
}

// `slot` and `mailbox` are this block's own; their counterparts in block `rank` are written.
ROWJIT_DEVICE void send_to_block(int rank, u64* slot, u64 value, u64* mailbox) {
  asm volatile(
      "{.reg .b32 slot, mailbox;"
      "mapa.shared::cluster.u32 slot, %0, %3;"
      "mapa.shared::cluster.u32 mailbox, %1, %3;"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [slot], %2, [mailbox];}" ::
          "r"(shared_address(slot)),
      "r"(shared_address(mailbox)), "l"(value), "r"(rank)
      : "memory");
}

ROWJIT_DEVICE void wait_for_mailbox(u64* mailbox) {
  u32 is_full = 0;
  while (is_full == 0) {
    asm volatile(
        "{.reg .pred full;"
        "mbarrier.try_wait.parity.acquire.cluster.shared.b64 full, [%1], 0;"
        "selp.u32 %0, 1, 0, full;}"
        : "=r"(is_full)
        : "r"(shared_address(mailbox))
        : "memory");
  }
}

#else

// Templates name these in branches that only a cluster takes.
ROWJIT_DEVICE_CALLED void cluster_arrive();
ROWJIT_DEVICE_CALLED void cluster_release();
ROWJIT_DEVICE_CALLED void cluster_publish();
ROWJIT_DEVICE_CALLED void open_mailbox(u64* mailbox, u32 expected_bytes);
ROWJIT_DEVICE_CALLED void send_to_block(int rank, u64* slot, u64 value, u64* mailbox);
ROWJIT_DEVICE_CALLED void wait_for_mailbox(u64* mailbox);
ROWJIT_DEVICE_CALLED void cluster_wait();
template <class T>
ROWJIT_DEVICE_CALLED T* counterpart_in_block(int rank, T* own);

#endif

}  // namespace rowjit::device

#endif
