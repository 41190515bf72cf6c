// Finds the largest value of a row at which the weights of all that are at least as large reach an
// amount. It settles one byte of the value after another, each from a histogram of the weights.
// They are integers, so the order of the atomic additions does not show in the result.
#ifndef ROWJIT_CUTOFF_CUH
#define ROWJIT_CUTOFF_CUH

#include "tile.cuh"

namespace rowjit::device {

struct Histogram {
  static constexpr int kBins = 256;
  static constexpr int kCopies = 4;  // Most values share their first byte, and would queue for one.

  struct alignas(16) Copies {
    u32 of[kCopies];
  };

  // The bin in which the amount is reached, or -1, and the weight above it.
  struct Choice {
    i64 bin;
    i64 above;
  };

  Copies low[kBins];  // Shared memory has no fast addition of 64 bits.
  Copies high[kBins];
  alignas(16) u64 of_row[kBins];
  Choice choice;
};

// Where one block holds the row, its bins are the row's.
struct BlockBins {
  ROWJIT_DEVICE void offer(int /*pass*/, int bin, u64 weight, u64* of_row) const {
    store(of_row + bin, weight);
  }
  ROWJIT_DEVICE void pass_on(int /*pass*/, u64* /*of_row*/) const { sync_block(); }
  ROWJIT_DEVICE void wait(int /*pass*/) const {}
};

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900

// Each block of a cluster adds up some of the bins, and sends their totals to all.
// Neighbouring threads send to the same block, as such words travel together.
template <class Schedule, class Real>
class ClusterBins {
  static constexpr int kBlocks = Schedule::kClusterBlocks;
  static constexpr int kOwnBins = Histogram::kBins / kBlocks;
  static constexpr int kMailboxes = 2 * sizeof(Real);  // One for each hop of each pass.

 public:
  // A cluster barrier must pass between this and any block's offer().
  ROWJIT_DEVICE void open() {
    if (thread_index() != 0) return;
    for (u64& mailbox : mailboxes_) open_mailbox(&mailbox, sizeof inbox_);
  }

  ROWJIT_DEVICE void offer(int pass, int bin, u64 weight, u64* /*of_row*/) {
    send_to_block(bin / kOwnBins, inbox_ + rank() * kOwnBins + bin % kOwnBins, weight,
                  mailboxes_ + 2 * pass);
  }

  // A block that has all the totals may fill the inboxes again, so they are read before any is
  // sent.
  ROWJIT_DEVICE void pass_on(int pass, u64* of_row) {
    for (int bin = int(thread_index()); bin < kOwnBins; bin += Schedule::kThreadsPerRow) {
      wait_for_mailbox(mailboxes_ + 2 * pass);
      u64 total = 0;
#pragma unroll
      for (int block = 0; block < kBlocks; ++block) total += load(inbox_ + block * kOwnBins + bin);
      store(totals_ + bin, total);
    }
    sync_block();
    for (int at = int(thread_index()); at < Histogram::kBins; at += Schedule::kThreadsPerRow) {
      send_to_block(at / kOwnBins, of_row + rank() * kOwnBins + at % kOwnBins,
                    load(totals_ + at % kOwnBins), mailboxes_ + 2 * pass + 1);
    }
  }

  ROWJIT_DEVICE void wait(int pass) { wait_for_mailbox(mailboxes_ + 2 * pass + 1); }

 private:
  static ROWJIT_DEVICE int rank() { return int(block_index() % kBlocks); }

  u64 inbox_[Histogram::kBins];
  u64 totals_[kOwnBins];
  u64 mailboxes_[kMailboxes];
};

#endif

template <class Real, int Threads, class Bins>
class CutoffSearch {
  using Key = Bits<Real>;  // Keys order as the values do.
  static constexpr int kKeyBits = 8 * sizeof(Key);
  static constexpr Key kSign = Key{1} << (kKeyBits - 1);
  static constexpr int kBinsPerLane = Histogram::kBins / 32;

 public:
  ROWJIT_DEVICE CutoffSearch(Histogram& histogram, Bins& bins)
      : histogram_(histogram), bins_(bins) {
    for (int bin = int(thread_index()); bin < Histogram::kBins; bin += Threads) clear(bin);
    sync_block();
  }

  ROWJIT_DEVICE void want(i64 amount) { amount_ = maximum<i64>(amount, 1); }
  ROWJIT_DEVICE bool goes_on() const { return shift_ >= 0; }

  // A pass over the row. Only the values that are still in range need their weight.
  template <class Tile, class ValueOf, class WeightOf>
  ROWJIT_DEVICE void weigh(const Tile& tile, ValueOf value_of, WeightOf weight_of) const {
    for_each_in_range(tile, value_of, [&](int i, u32 bin, u32 copy) {
      const i64 weight = weight_of(i);
      if (weight <= 0) return;
      const u32 before = add_to_shared(histogram_.low[bin].of + copy, u32(weight));
      const u32 high = u32(weight >> 32) + (before + u32(weight) < before ? 1 : 0);
      if (high != 0) add_to_shared(histogram_.high[bin].of + copy, high);
    });
  }

  // The same for weights of 1, which cannot carry.
  template <class Tile, class ValueOf>
  ROWJIT_DEVICE void count(const Tile& tile, ValueOf value_of) const {
    for_each_in_range(tile, value_of, [&](int /*i*/, u32 bin, u32 copy) {
      add_to_shared(histogram_.low[bin].of + copy, 1);
    });
  }

  // After a pass over the row.
  ROWJIT_DEVICE void narrow() {
    sync_block();
    for (int bin = int(thread_index()); bin < Histogram::kBins; bin += Threads)
      bins_.offer(shift_ / 8, bin, take(bin), histogram_.of_row);
    bins_.pass_on(shift_ / 8, histogram_.of_row);
    if (thread_index() < 32) {
      bins_.wait(shift_ / 8);
      choose_bin();
    }
    sync_block();
    const Histogram::Choice choice = load(&histogram_.choice);
    above_ = choice.above;
    found_ |= Key(choice.bin) << shift_;
    const Key last = found_ | ((Key{1} << shift_) - 1);
    lowest_ = choice.bin < 0 ? -infinity<Real>()
                             : value_of_key(maximum(found_, key_of(-infinity<Real>())));
    // The key before that of 0 is that of -0, which would let in the zeros.
    highest_ = value_of_key(last == kSign - 1 ? last - 1 : minimum(last, key_of(infinity<Real>())));
    shift_ = choice.bin < 0 ? -1 : shift_ - 8;
  }

  ROWJIT_DEVICE Real result() const { return lowest_; }

 private:
  ROWJIT_DEVICE bool is_in_range(Real value) const { return value >= lowest_ && value <= highest_; }

  // After the first passes few values are, so one branch skips a whole group.
  template <class Tile, class ValueOf, class Visit>
  ROWJIT_DEVICE void for_each_in_range(const Tile& tile, ValueOf value_of, Visit visit) const {
    Real values[Tile::kGroup];
    bool has_any = false;
    tile.for_each([&](int i) {
      const int last = i % Tile::kGroup;
      values[last] = where<Real>(tile.holds(i), value_of(i), not_a_number<Real>());
      has_any = (last > 0 && has_any) | is_in_range(values[last]);
      if ((last + 1 < Tile::kGroup && i + 1 < Tile::kElementsPerThread) || !has_any) return;
#pragma unroll
      for (int at = 0; at < Tile::kGroup; ++at) {
        if (at > last || !is_in_range(values[at])) continue;
        visit(i - last + at, u32(key_of(values[at]) >> shift_) % Histogram::kBins,
              thread_index() % Histogram::kCopies);
      }
    });
  }

  // Adding 0 turns -0 into 0.
  static ROWJIT_DEVICE Key key_of(Real value) {
    const Key bits = bit_cast<Key>(value + 0);
    return bits & kSign ? ~bits : bits | kSign;
  }

  static ROWJIT_DEVICE Real value_of_key(Key key) {
    return bit_cast<Real>(Key(key & kSign ? key ^ kSign : ~key));
  }

  ROWJIT_DEVICE void clear(int bin) const {
    store(histogram_.low + bin, {});
    store(histogram_.high + bin, {});
  }

  ROWJIT_DEVICE u64 take(int bin) const {
    const Histogram::Copies low = load(histogram_.low + bin);
    const Histogram::Copies high = load(histogram_.high + bin);
    clear(bin);
    u64 total = 0;
#pragma unroll
    for (int copy = 0; copy < Histogram::kCopies; ++copy)
      total += u64{high.of[copy]} << 32 | low.of[copy];
    return total;
  }

  // For one warp.
  ROWJIT_DEVICE void choose_bin() const {
    const int lane = int(thread_index());
    i64 weights[kBinsPerLane];
    i64 total = 0;
#pragma unroll
    for (int i = 0; i < kBinsPerLane; ++i)
      total += weights[i] = i64(load(histogram_.of_row + lane * kBinsPerLane + i));
    i64 above = above_ + scan_lanes<SuffixSum, 32>(total);
    if (lane == 0 && above_ + total < amount_) store(&histogram_.choice, {-1, 0});
#pragma unroll
    for (int i = kBinsPerLane - 1; i >= 0; above += weights[i--]) {
      if (above < amount_ && above + weights[i] >= amount_)
        store(&histogram_.choice, {lane * kBinsPerLane + i, above});
    }
  }

  Histogram& histogram_;
  Bins& bins_;
  i64 amount_ = 1;
  i64 above_ = 0;  // The weight of the values above the range.
  Key found_ = 0;
  Real lowest_ = -infinity<Real>();
  Real highest_ = infinity<Real>();
  int shift_ = kKeyBits - 8;
};

}  // namespace rowjit::device

#endif
