// The steps of a split as the legs of one launch. Each pass follows the one before by a few rows,
// and so finds its row still in the L2 cache.
//
// A block draws a ticket, which says what it does. It waits only for blocks with earlier tickets,
// and those are running already, so it does not matter how many blocks the GPU holds at once.
#ifndef ROWJIT_RELAY_CUH
#define ROWJIT_RELAY_CUH

#include "tile.cuh"

namespace rowjit::device {

// src/lower/in_chunks.cpp gives these fields.
struct RelaySpace {
  u32* counters;  // Of the tickets, and then of the blocks that are done with each row.
  u32 lag;        // How many rows each pass is behind the one before.

  template <class Schedule>
  ROWJIT_DEVICE void reset(i64 rows) const {
    for (u32 at = thread_index(); at <= rows; at += Tile<Schedule>::kThreads)
      store(counters + at, 0U);
  }
};

// Even legs are passes, with a block for each chunk of a row. Odd ones are merges, with one block.
// The tickets go round the legs, and each round gives every leg one row.
template <int Legs>
class Leg {
 public:
  int number = -1;  // None, where a leg's row would lie before the first or after the last.
  u32 block = 0;    // What the block's index would be in a launch of this leg alone.

  ROWJIT_DEVICE Leg(const RelaySpace& space, i64 rows, u32 chunks, u32* shared_ticket) {
    if (thread_index() == 0) store(shared_ticket, draw_ticket(space.counters));
    sync_block();
    const u32 ticket = load(shared_ticket);
    const u32 phase_blocks = chunks + 1;
    const u32 round_blocks = Legs / 2 * phase_blocks + Legs % 2 * chunks;
    const u32 pass = ticket % round_blocks / phase_blocks;
    const u32 at = ticket % round_blocks % phase_blocks;
    const u32 row = ticket / round_blocks - pass * space.lag;
    if (row >= rows) return;  // Before the first, it has wrapped round.

    const bool merges = at == chunks;
    number = int(2 * pass + (merges ? 1 : 0));
    // Of a row that is too long for the cache, the end is still there.
    block = merges ? row : row * chunks + (pass % 2 == 0 ? at : chunks - 1 - at);
    done_ = space.counters + 1 + row;
    awaited_ = pass * phase_blocks + (merges ? chunks : 0);
  }

  ROWJIT_DEVICE void wait_for_earlier_legs() const {
    if (thread_index() == 0) wait_for_count(done_, awaited_);
    sync_block();
  }

  ROWJIT_DEVICE void hand_over() const {
    sync_block();
    if (thread_index() == 0) count_as_done(done_);
  }

 private:
  u32* done_ = nullptr;
  u32 awaited_ = 0;
};

// What the last pass reads and writes should leave the cache before the rows that still wait there.
template <class Schedule>
ROWJIT_DEVICE Tile<Schedule> for_last_use(Tile<Schedule> tile) {
  tile.reuse = Reuse::none;
  return tile;
}

}  // namespace rowjit::device

#endif
