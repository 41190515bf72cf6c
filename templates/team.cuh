// The threads of a block, or of a cluster, that search one row.
#ifndef ROWJIT_TEAM_CUH
#define ROWJIT_TEAM_CUH

#include "reductions.cuh"

namespace rowjit::device {

// Those that happen at most once each have a mailbox. Any others take a barrier, which in a cluster
// is much slower, but after which each block sees what the others have written to it.
enum class Meeting { maximum, sum, masses, result, barrier };

template <int Warps, int Blocks>
struct MeetingSpace {
  // A meeting may start while some threads still read the results of the last, so there are two.
  u64 slots[2][Warps * Blocks];
  u64 mailboxes[Blocks > 1 ? int(Meeting::barrier) : 1];

  // By one thread.
  ROWJIT_DEVICE void open() {
    if constexpr (Blocks > 1) {
      for (u64& mailbox : mailboxes) open_mailbox(&mailbox, sizeof slots[0]);
    }
  }
};

ROWJIT_DEVICE int own_lane() { return int(thread_index() % 32); }
ROWJIT_DEVICE int own_warp() { return int(thread_index() / 32); }

template <int Threads, int Blocks>
class Team {
 public:
  static constexpr int kWarps = Threads / 32 * Blocks;

  ROWJIT_DEVICE explicit Team(MeetingSpace<Threads / 32, Blocks>& space) : space_(space) {}

  static ROWJIT_DEVICE int rank() { return int(block_index() % Blocks); }
  static ROWJIT_DEVICE int warp() { return rank() * (Threads / 32) + own_warp(); }

  // A block may reach into another's shared memory only if both will pass a later sync().
  template <class T>
  static ROWJIT_DEVICE T* in_block(int block, T* own) {
    if constexpr (Blocks > 1) {
      return counterpart_in_block(block, own);
    } else {
      return own;
    }
  }

  static ROWJIT_DEVICE void sync() {
    if constexpr (Blocks > 1) cluster_release();
    wait();
  }

  // A cheaper barrier, after which the others see what a block has written to its own memory.
  static ROWJIT_DEVICE void publish() {
    if constexpr (Blocks > 1) cluster_publish();
    wait();
  }

  // The second half of a barrier.
  static ROWJIT_DEVICE void wait() {
    if constexpr (Blocks > 1) {
      cluster_wait();
    } else {
      sync_block();
    }
  }

  // The cheapest, after which a block may change what the others have read.
  static ROWJIT_DEVICE void finish_reading() {
    if constexpr (Blocks > 1) {
      cluster_arrive();
      cluster_wait();
    }
  }

  // Each warp gives one value, and gets a function that has those of all.
  template <class T>
  ROWJIT_DEVICE auto gather(Meeting meeting, T of_warp) {
    u64* slots = space_.slots[meetings_++ % 2];
    if (Blocks == 1 || meeting == Meeting::barrier) {
      if (own_lane() < Blocks)
        store(in_block(own_lane(), reinterpret_cast<T*>(slots + warp())), of_warp);
      sync();
    } else if constexpr (Blocks > 1) {
      u64* mailbox = space_.mailboxes + int(meeting);
      if (own_lane() < Blocks)
        send_to_block(own_lane(), slots + warp(), bit_cast<Bits<T>>(of_warp), mailbox);
      wait_for_mailbox(mailbox);
    }
    return [slots](int each) { return load(reinterpret_cast<const T*>(slots + each)); };
  }

  template <class Reduction, class T>
  ROWJIT_DEVICE T reduce(Meeting meeting, T own) {
    // Repeats do not change an extreme, and a whole warp finds it in one instruction.
    constexpr int kLanes = kWarps < 32 && kIsSame<Reduction, Sum> ? kWarps : 32;
    const auto of_warp = gather(meeting, reduce_lanes<Reduction, 32>(own));
    T result = of_warp(own_lane() % kWarps);
#pragma unroll
    for (int first = 32; first < kWarps; first += 32)
      result = Reduction::combine(result, of_warp(first + own_lane()));
    return reduce_lanes<Reduction, kLanes>(result);
  }

 private:
  MeetingSpace<Threads / 32, Blocks>& space_;
  u32 meetings_ = 0;
};

// Of terms that are not negative.
ROWJIT_DEVICE i64 warp_total(i64 term) {
  constexpr int kBits = 21;
  u64 total = 0;
#pragma unroll
  for (int shift = 0; shift < 63; shift += kBits)
    total += u64{reduce_lanes<Sum, 32>(u32(term >> shift) % (1U << kBits))} << shift;
  return i64(total);
}

// Where weights lie end to end: the one that covers a mark, or -1, and how far into it that is.
struct Place {
  i64 at;
  i64 rest;
};

// Each lane has a weight, and mark_of() gets their total.
template <class MarkOf>
ROWJIT_DEVICE Place place_among_lanes(i64 weight, MarkOf mark_of) {
  i64 total = weight;
  const i64 before = scan_lanes<Sum, 32>(total);
  const i64 mark = mark_of(total);
  const u32 beyond = lanes_where(before + weight > mark);
  if (beyond == 0) return {-1, mark - total};
  const int lane = lowest_bit(beyond);
  return {lane, mark - shuffle_xor(before, lane ^ own_lane())};
}

ROWJIT_DEVICE Place place_among_lanes(i64 weight, i64 mark) {
  return place_among_lanes(weight, [=](i64 /*total*/) { return mark; });
}

}  // namespace rowjit::device

#endif
