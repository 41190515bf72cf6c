// Rows side by side, in operands that each lie in their own way: a tile is a box of rows and
// columns, and an operand may be contiguous along either. In shared memory every box lies column
// after column, so that only moving it depends on the operand.
#ifndef ROWJIT_BOX_CUH
#define ROWJIT_BOX_CUH

#include "columns.cuh"
#include "one_by_one.cuh"
#include "strides.cuh"

namespace rowjit::device {

// The gaps put the packs of a row in different banks.
template <class Schedule, class T>
class StagedBox : public StagedColumns<Schedule, T, sizeof(Pack)> {
  using Columns = StagedColumns<Schedule, T, sizeof(Pack)>;
  using Columns::kPerPack;
  using Columns::kSize;
  using Columns::tile_;

 public:
  template <int Bytes>
  ROWJIT_DEVICE StagedBox(Stage<Bytes>& stage, const Tile<Schedule>& tile) : Columns(stage, tile) {}

  // `row` is this thread's. The box may be read after finish_loads().
  ROWJIT_DEVICE void start_load(const T* row, const Strides& strides, const Seams& seams) const {
    if (has_packed_columns(row, strides, seams)) {
      Columns::start_load(row, strides, seams);
    } else if (has_contiguous_rows(strides)) {
      load_rows(share_of_row(row, strides, seams));
    } else {
      load_one_by_one(tile_, row, strides.column, [&](int step) { return dealt_place(step); });
    }
  }

  // The block must have synchronised since the last set().
  ROWJIT_DEVICE void store_to(T* row, const Strides& strides, const Seams& seams) const {
    if (has_packed_columns(row, strides, seams)) {
      Columns::store_to(row, strides, seams);
    } else if (has_contiguous_rows(strides)) {
      store_rows(share_of_row(row, strides, seams));
    } else {
      store_one_by_one(tile_, row, strides.column, [&](int step) { return dealt_place(step); });
    }
  }

 private:
  static constexpr int kMembers = Schedule::kThreadsPerRow;
  static constexpr int kLanes = kMembers < 8 ? kMembers : 8;  // Neighbours that move one row.
  static constexpr int kTripColumns = kMembers * kPerPack;
  static constexpr int kTrips = (kChunkLength<Schedule> + kTripColumns - 1) / kTripColumns;

  // What a thread moves of a contiguous row, which is not the row that it works on.
  template <class Element>
  struct Share {
    Element* first;  // The row's first element in the tile.
    int row;
    int member;
    int head;   // The elements before the first aligned pack.
    int tail;   // Where those after the last one start.
    int edges;  // Both together.

    ROWJIT_DEVICE int column() const { return head + member * kPerPack; }
    ROWJIT_DEVICE bool has_pack(int trip) const { return trip * kTripColumns < tail - column(); }
    ROWJIT_DEVICE Element* pack(int trip) const { return first + column() + trip * kTripColumns; }
    ROWJIT_DEVICE int column_of_edge(int at) const { return at < head ? at : at - head + tail; }
  };

  static ROWJIT_DEVICE bool has_contiguous_rows(const Strides& strides) {
    return strides.column == 1 && strides.rows[0] != 1;
  }

  ROWJIT_DEVICE bool has_packed_columns(const T* row, const Strides& strides,
                                        const Seams& seams) const {
    const u32 first = u32(bit_cast<u64>(row)) - tile_.row_in_block() * kSize;
    // If the seams pass this test too, none of them changes the alignment.
    const u32 at_seams = seams.apart > 0 ? u32(strides.rows[1]) | seams.apart : 0;
    return strides.rows[0] == 1 &&
           (first | (u32(strides.column) | tile_.rows | at_seams) * kSize) % sizeof(Pack) == 0;
  }

  ROWJIT_DEVICE u32 dealt_place(int step) const {
    return this->place(tile_.row_in_block(), tile_.thread_in_row()) + Columns::offset_of(step);
  }

  template <class Element>
  ROWJIT_DEVICE Share<Element> share_of_row(Element* own_row, const Strides& strides,
                                            const Seams& seams) const {
    constexpr int kRows = Schedule::kRowsPerBlock;
    const int row = int(thread_index() / kLanes % kRows);
    const int member = int(thread_index() % kLanes + thread_index() / (kLanes * kRows) * kLanes);
    Element* first =
        own_row + seams.distance(strides, row - tile_.row_in_block()) + tile_.first_column;
    const int length = row < tile_.rows ? tile_.length : 0;
    const int head = minimum(int((0 - u32(bit_cast<u64>(first))) % sizeof(Pack) / kSize), length);
    const int tail = head + ((length - head) & -kPerPack);
    return {first, row, member, head, tail, head + length - tail};
  }

  // Of element i of the thread's pack on a trip.
  template <class Element>
  ROWJIT_DEVICE u32 place_in_pack(const Share<Element>& share, int trip, int i) const {
    return this->place(share.row, share.column() + i) + Columns::offset_of(trip * kTripColumns);
  }

  ROWJIT_DEVICE void load_rows(const Share<const T>& share) const {
    Pack packs[kTrips] = {};
#pragma unroll
    for (int trip = 0; trip < kTrips; ++trip)
      load_global(share.has_pack(trip), share.pack(trip), packs[trip], tile_.reuse);
#pragma unroll 1
    for (int at = share.member; at < share.edges; at += kMembers) {
      const int column = share.column_of_edge(at);
      store_shared<kSize>(this->place(share.row, column), load_bits(share.first + column));
    }
#pragma unroll
    for (int trip = 0; trip < kTrips; ++trip) {
      if (!share.has_pack(trip)) break;
#pragma unroll
      for (int i = 0; i < kPerPack; ++i)
        store_shared<kSize>(place_in_pack(share, trip, i), bits_at<T>(packs[trip], i));
    }
  }

  ROWJIT_DEVICE void store_rows(const Share<T>& share) const {
#pragma unroll
    for (int trip = 0; trip < kTrips; ++trip) {
      if (!share.has_pack(trip)) break;
      Pack pack = {};
#pragma unroll
      for (int i = 0; i < kPerPack; ++i)
        insert<T>(pack, i, load_shared<kSize>(place_in_pack(share, trip, i)));
      store_global(true, share.pack(trip), pack, tile_.reuse);
    }
#pragma unroll 1
    for (int at = share.member; at < share.edges; at += kMembers) {
      const int column = share.column_of_edge(at);
      store_bits(share.first + column, load_shared<kSize>(this->place(share.row, column)));
    }
  }
};

}  // namespace rowjit::device

#endif
