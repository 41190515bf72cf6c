// Rows side by side that span the blocks of a cluster.
#ifndef ROWJIT_CLUSTER_COLUMNS_CUH
#define ROWJIT_CLUSTER_COLUMNS_CUH

#include "cluster.cuh"
#include "columns.cuh"

namespace rowjit::device {

// The threads of each block first merge their results through `block`. Each block then writes the
// results of its rows into the shared memory of every block.
template <class Schedule, class Partial>
class ClusterColumnExchange : public ColumnParts<Schedule, Partial, Schedule::kClusterBlocks> {
 public:
  // A cluster barrier must pass between this and any block's gather().
  ROWJIT_DEVICE void open() {
    if (thread_index() == 0) open_mailbox(&mailbox_, sizeof this->slots_);
  }

  ROWJIT_DEVICE void open_for_round() { open_mailbox_for_round(&mailbox_, sizeof this->slots_); }

  ROWJIT_DEVICE void close() {
    if (thread_index() == 0) close_mailbox(&mailbox_);
  }

  // Every thread of a row has the block's results, so they share out the sending.
  ROWJIT_DEVICE const ClusterColumnExchange& gather(const Partial& own) {
    Partial* slot = this->slots_ + rank_in_cluster<Schedule>() * Schedule::kRowsPerBlock +
                    thread_index() % Schedule::kRowsPerBlock;
    for (int rank = Tile<Schedule>::thread_in_row(); rank < Schedule::kClusterBlocks;
         rank += Schedule::kThreadsPerRow)
      send_partial(rank, slot, own, &mailbox_);
    wait_for_mailbox(&mailbox_);
    return *this;
  }

  ColumnExchange<Schedule, Partial> block;

 private:
  u64 mailbox_;
};

}  // namespace rowjit::device

#endif
