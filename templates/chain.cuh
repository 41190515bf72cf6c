// A scan that reads its row once. Each block takes a chunk, publishes its total, and adds up the
// totals before it: those of its own group of chunks, and those of the earlier groups. What is
// added to what never depends on which block is first, so the result does not either.
//
// A block draws a ticket for its chunk, so it waits only for blocks that are running already.
#ifndef ROWJIT_CHAIN_CUH
#define ROWJIT_CHAIN_CUH

#include "split.cuh"

namespace rowjit::device {

// A total, and whether it is there yet. src/lower/chain.cpp knows its size.
struct Link {
  u64 room;
  u32 is_set;
  u32 unused;
};

// The first link counts the tickets. Each row then has one for each chunk and for each group.
struct ChainSpace {
  Link* links;
  u32 count;

  template <class Schedule>
  ROWJIT_DEVICE void reset() const {
    const u32 at = block_index() * Tile<Schedule>::kThreads + thread_index();
    if (at < count) store(&links[at].is_set, 0U);
  }
};

template <class Schedule, class T>
struct ChainRoom {
  BlockExchange<Schedule, T> chunks;
  BlockExchange<Schedule, T> groups;
  u32 ticket;
};

template <class Schedule, class Reduction, class T>
class Chain {
  static constexpr u32 kGroup = Tile<Schedule>::kThreads;  // Each thread fetches one total.

 public:
  ROWJIT_DEVICE Chain(const ChainSpace& space, u32 chunks, ChainRoom<Schedule, T>& room)
      : room_(room), chunks_(chunks) {
    if (thread_index() == 0) store(&room.ticket, draw_ticket(&space.links->is_set));
    sync_block();
    const u32 ticket = load(&room.ticket);
    row_ = ticket / chunks;
    place_ = ticket % chunks;
    links_ = space.links + 1 + row_ * (chunks + chunks / kGroup);
  }

  // What the block's index would be if blocks took their chunks in order.
  ROWJIT_DEVICE u32 block() const {
    return row_ * chunks_ + (kRunsBackward<Reduction> ? chunks_ - 1 - place_ : place_);
  }

  // Returns the result for all the chunks before this one. The last thread has this one's `total`.
  ROWJIT_DEVICE T before(T total) const {
    const bool is_last = thread_index() == kGroup - 1;
    if (is_last) publish(links_[place_], total);
    const u32 group = place_ / kGroup;
    const T in_group = merge(room_.chunks, thread_index() < place_ % kGroup
                                               ? await(links_[group * kGroup + thread_index()])
                                               : Reduction::template identity<T>());
    if (is_last && place_ % kGroup == kGroup - 1)
      publish(links_[chunks_ + group], Reduction::combine(in_group, total));
    T earlier = Reduction::template identity<T>();
    for (u32 other = thread_index(); other < group; other += kGroup)
      earlier = Reduction::combine(earlier, await(links_[chunks_ + other]));
    return group == 0 ? in_group : Reduction::combine(merge(room_.groups, earlier), in_group);
  }

 private:
  static ROWJIT_DEVICE void publish(Link& link, T value) {
    store(reinterpret_cast<T*>(&link.room), value);
    count_as_done(&link.is_set);
  }

  static ROWJIT_DEVICE T await(const Link& link) {
    wait_for_count(&link.is_set, 1);
    return load(reinterpret_cast<const T*>(&link.room));
  }

  // Neighbours are combined first, as they would be in order; a product might overflow otherwise.
  static ROWJIT_DEVICE T merge(BlockExchange<Schedule, T>& exchange, T own) {
    scan_lanes<Reduction, 32>(own);
    return exchange.gather(own).template reduce<Reduction>([](T part) { return part; });
  }

  ChainRoom<Schedule, T>& room_;
  Link* links_;
  u32 chunks_;
  u32 row_;
  u32 place_;  // In the order of the scan.
};

}  // namespace rowjit::device

#endif
