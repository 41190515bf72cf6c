// Philox4x32-10, and the values made of its words. src/ir/philox.hpp defines them.
#ifndef ROWJIT_RANDOM_CUH
#define ROWJIT_RANDOM_CUH

#include "tile.cuh"

namespace rowjit::device {

ROWJIT_DEVICE Pack philox(Pack counter, u64 key) {
#pragma unroll
  for (u32 round = 0; round < 10; ++round) {
    Pack next;
    multiply_wide(counter.words[2], 0xCD9E8D57U, next.words[1], next.words[0]);
    multiply_wide(counter.words[0], 0xD2511F53U, next.words[3], next.words[2]);
    next.words[0] ^= counter.words[1] ^ (u32(key) + round * 0x9E3779B9U);
    next.words[2] ^= counter.words[3] ^ (u32(key >> 32) + round * 0xBB67AE85U);
    counter = next;
  }
  return counter;
}

ROWJIT_DEVICE Pack random_block(u64 seed, u64 offset, u64 block, u32 lane) {
  const u64 low = offset + block;
  return philox({{u32(low), u32(low >> 32), low < offset ? 1U : 0U, lane}}, seed);
}

// An index that is not a constant would put the words into local memory.
ROWJIT_DEVICE u32 choose_word(u32 at, u32 a, u32 b, u32 c, u32 d) {
  return (at & 2) == 0 ? ((at & 1) == 0 ? a : b) : ((at & 1) == 0 ? c : d);
}

ROWJIT_DEVICE i64 random_word(u64 seed, u64 offset, u64 position, u32 lane) {
  const Pack block = random_block(seed, offset, i64(position) >> 2, lane);
  return choose_word(position % 4, block.words[0], block.words[1], block.words[2], block.words[3]);
}

// The words of a thread's elements, where neighbouring columns have neighbouring positions.
template <class Schedule, bool IsAligned>
class RandomWords {
 public:
  // `first` is the position of its element 0. In a shifted tile that may be just below 0.
  ROWJIT_DEVICE RandomWords(u64 seed, u64 offset, u64 first, u32 lane)
      : seed_(seed), offset_(offset), first_(first), lane_(lane) {}

  // Each four elements come in order.
  ROWJIT_DEVICE i64 operator[](int i) { return word(i, false); }

  // All the elements of a pack do, so that a block which two fours share is made once.
  ROWJIT_DEVICE i64 in_order(int i) { return word(i, Schedule::kPack > 4); }

 private:
  ROWJIT_DEVICE i64 word(int i, bool is_in_order) {
    const int step = Tile<Schedule>::step_to(i);
    if (Schedule::kPack % 4 != 0) return random_word(seed_, offset_, first_ + step, lane_);
    if (i % 4 == 0) fill((i64(first_) >> 2) + step / 4, i % Schedule::kPack / 4, is_in_order);
    return four_.words[i % 4];
  }

  // A row that starts within a block has each four columns in two blocks. No aligned row does.
  ROWJIT_DEVICE void fill(u64 block, int place_in_pack, bool is_in_order) {
    Pack& own = blocks_[place_in_pack % 2];
    Pack& next = blocks_[1 - place_in_pack % 2];
    if (IsAligned || !is_in_order || place_in_pack == 0)
      own = random_block(seed_, offset_, block, lane_);
    four_ = own;
    const u32 shift = first_ % 4;
    if (IsAligned || (!is_in_order && shift == 0)) return;
    next = random_block(seed_, offset_, block + 1, lane_);
    const u32 words[] = {own.words[0],  own.words[1],  own.words[2], own.words[3],
                         next.words[0], next.words[1], next.words[2]};
#pragma unroll
    for (int i = 0; i < 4; ++i)
      four_.words[i] = choose_word(shift, words[i], words[i + 1], words[i + 2], words[i + 3]);
  }

  u64 seed_;
  u64 offset_;
  u64 first_;
  u32 lane_;
  Pack blocks_[2] = {};
  Pack four_ = {};
};

template <class Real>
ROWJIT_DEVICE Real to_uniform(i64 high, i64 low) {
  if constexpr (sizeof(Real) == 4) {
    return float_toward_zero(u32(high)) * 0x1p-32F;
  } else {
    return double_toward_zero(u64(high) << 32 | u32(low)) * 0x1p-64;
  }
}

ROWJIT_DEVICE i64 to_below(i64 limit, i64 high, i64 low) {
  return limit > 0 ? i64(multiply_high(limit, u64(high) << 32 | u32(low))) : 0;
}

template <int Count>
ROWJIT_DEVICE float polynomial(const float (&coefficients)[Count], float at) {
  float value = coefficients[0];
#pragma unroll
  for (int i = 1; i < Count; ++i) value = ::fmaf(value, at, coefficients[i]);
  return value;
}

// For p = steps / 2^33, up to a half: a minimax fit of the quantile over 2p - 1, with no branch.
ROWJIT_DEVICE float lower_quantile(float steps) {
  constexpr float kNumerator[] = {0.00177960237F, -0.0108701792F, 0.059034612F, -0.173682794F,
                                  0.501725316F,   -0.770018518F,  1.25331414F};
  constexpr float kDenominator[] = {2.05370234e-05F,
                                    0.000826299074F,
                                    0.000660747872F,
                                    -0.0269177817F,
                                    0.2188209F,
                                    -0.614383459F,
                                    1.0F};
  const float at = fast_sqrt(abs(fast_log2(steps * ::fmaf(steps, -0x1p-64F, 0x1p-31F))));
  return polynomial(kNumerator, at) * fast_reciprocal(polynomial(kDenominator, at)) *
         ::fmaf(steps, 0x1p-32F, -1);
}

// The upper half mirrors the lower, where small probabilities keep all their bits.
template <class Real>
ROWJIT_DEVICE Real to_normal(i64 high, i64 low) {
  const u32 mirror = u32(high) >> 31 != 0 ? ~0U : 0;
  if constexpr (sizeof(Real) == 4) {
    const float quantile = lower_quantile(float((u32(high) ^ mirror) * 2 + 1));
    return bit_cast<float>(bit_cast<u32>(quantile) ^ (u32(high) & 0x80000000U));
  } else {
    const Real quantile = normal_quantile(
        Real((u64{u32(high) ^ mirror} << 32 | (u32(low) ^ mirror)) * 2 + 1) * 0x1p-65);
    return mirror != 0 ? -quantile : quantile;
  }
}

}  // namespace rowjit::device

#endif
