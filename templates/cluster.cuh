// Rows that span the blocks of a cluster.
#ifndef ROWJIT_CLUSTER_CUH
#define ROWJIT_CLUSTER_CUH

#include "exchange.cuh"

namespace rowjit::device {

template <class Schedule>
ROWJIT_DEVICE int rank_in_cluster() {
  return static_cast<int>(block_index() % Schedule::kClusterBlocks);
}

// The blocks take equal shares of the row, so that none idles at the narrow end of a bucket.
template <class Schedule>
ROWJIT_DEVICE int share_of_row(i64 width) {
  constexpr u32 kRound = Schedule::kClusterBlocks * Schedule::kShareMultiple;
  return static_cast<int>((static_cast<u32>(width) + kRound - 1) / kRound) *
         Schedule::kShareMultiple;
}

// Of a tile with the cluster's rows.
template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> share_of_block(Tile<Schedule> tile) {
  const int share = share_of_row<Schedule>(tile.width);
  const int first = rank_in_cluster<Schedule>() * share;
  tile.first_column = first;
  tile.length = maximum(minimum(share, static_cast<int>(tile.width) - first), 0);
  return tile;
}

template <class Partial>
ROWJIT_DEVICE void send_partial(int rank, Partial* slot, const Partial& partial, u64* mailbox) {
  constexpr int kWords = sizeof(Partial) / sizeof(u64);
  struct Message {
    u64 words[kWords];
  };
  const auto message = bit_cast<Message>(partial);
#pragma unroll
  for (int i = 0; i < kWords; ++i)
    send_to_block(rank, reinterpret_cast<u64*>(slot) + i, message.words[i], mailbox);
}

// Each block writes its warps' partial results into the shared memory of every block. No block
// reads another's memory, and each waits for all that is sent to it, so it may exit at any time
// after.
template <class Schedule, class Partial>
class ClusterExchange {
 public:
  static constexpr int kWarpsPerBlock = Schedule::kThreadsPerRow / 32;
  static constexpr int kWarps = kWarpsPerBlock * Schedule::kClusterBlocks;

  // A cluster barrier must pass between this and any block's gather().
  ROWJIT_DEVICE void open() {
    if (thread_index() == 0) open_mailbox(&mailbox_, sizeof slots_);
  }

  ROWJIT_DEVICE void open_for_round() { open_mailbox_for_round(&mailbox_, sizeof slots_); }

  // Once the block has synchronised after its gather(), so that it can be opened for another row.
  ROWJIT_DEVICE void close() {
    if (thread_index() == 0) close_mailbox(&mailbox_);
  }

  // Neighbouring words to one block travel together, and much faster than the same words scattered.
  ROWJIT_DEVICE Partials<Partial, kWarps> gather(const Partial& own) {
    constexpr int kRun = kWarpsPerBlock * kWords;
    if (thread_index() % 32 == 0) store(outbox_ + thread_index() / 32, own);
    sync_block();
    u64* own_slots = words_of(slots_) + rank_in_cluster<Schedule>() * kRun;
    for (int at = int(thread_index()); at < Schedule::kClusterBlocks * kRun;
         at += Schedule::kThreadsPerRow)
      send_to_block(at / kRun, own_slots + at % kRun, load(words_of(outbox_) + at % kRun),
                    &mailbox_);
    return receive();
  }

  // Where only the row's first warp needs the results. It gets true, and the others may exit.
  ROWJIT_DEVICE bool send_to_first(const Partial& own) {
    if (thread_index() % 32 == 0) send_partial(0, slots_ + own_warp(), own, &mailbox_);
    return own_warp() == 0;
  }

  ROWJIT_DEVICE Partials<Partial, kWarps> receive() {
    wait_for_mailbox(&mailbox_);
    return Partials<Partial, kWarps>(slots_, own_warp());
  }

 private:
  static constexpr int kWords = sizeof(Partial) / sizeof(u64);

  static ROWJIT_DEVICE int own_warp() {
    return rank_in_cluster<Schedule>() * kWarpsPerBlock + int(thread_index() / 32);
  }

  static ROWJIT_DEVICE u64* words_of(Partial* partials) { return reinterpret_cast<u64*>(partials); }

  Partial slots_[kWarps];
  Partial outbox_[kWarpsPerBlock];
  u64 mailbox_;
};

}  // namespace rowjit::device

#endif
