// Everything but the call itself that decides which kernel a call gets.
#pragma once

#include <forward_list>
#include <functional>
#include <map>
#include <string>

#include "choose/own_buckets.hpp"
#include "choose/stand_ins.hpp"
#include "schedule/tuning.hpp"

namespace rowjit {

// Whether its widths are not those of a built-in bucket.
bool has_own_edges(const Signature& signature, const Bucket& own, const Target& target);

// The buckets whose records apply to the calls of this one, from itself to its coarse one.
std::vector<Bucket> enclosing_buckets(const Signature& signature, const Bucket& bucket,
                                      const Target& target);

struct ScheduleChoice {
  Schedule schedule;
  std::string record = {};  // The place of the record that gave it; empty for the heuristic.
};

class Planning {
 public:
  Planning(const Target& gpu) : target(gpu) {}  // NOLINT(google-explicit-constructor)

  // They override those added earlier, and must be for this GPU. Among them, one with a range of
  // rows comes first, then one with its own edges, and the narrower before the wider.
  void add_records(const TuningRecords& records);

  [[nodiscard]] Bucket bucket_of(const Signature& signature, const CallForm& form) const;
  [[nodiscard]] Bucket bucket_of(const Problem& problem) const {
    return bucket_of(problem.signature, form_of(problem));
  }

  [[nodiscard]] ScheduleChoice choose(const Signature& signature, const Bucket& bucket) const;

  // The last width, from `width` on, before an edge that a record or a workload has set.
  [[nodiscard]] std::int64_t next_own_edge(std::int64_t width) const;

  // The numbers of rows after which a call of this form may fall into another bucket.
  [[nodiscard]] std::vector<std::int64_t> row_edges_of(const Signature& signature,
                                                       const CallForm& form) const;

  Target target;
  OwnBuckets own_buckets;  // They take their calls from the built-in ones.
  bool batch_invariant = false;
  std::function<void(const std::string&)> warn = [](const std::string& /*message*/) {};

 private:
  struct Added {
    TuningRecord record;
    std::size_t batch = 0;  // Which call of add_records() brought it.
  };

  // A record that names a range of rows.
  struct WithRows {
    TuningRecord record;
    TuningRecords later = {};  // Those without a range that may override it in some of its calls.
  };

  [[nodiscard]] std::optional<ScheduleChoice> recorded(const Signature& signature,
                                                       const Bucket& bucket) const;
  [[nodiscard]] const Bucket* bucket_with_rows(const Signature& signature,
                                               const CallForm& form) const;
  [[nodiscard]] std::optional<Schedule> if_legal(const TuningRecord& record,
                                                 const Signature& signature) const;

  std::map<Bucket, std::forward_list<Added>> records_;
  std::vector<WithRows> with_rows_;  // In the order in which they apply.
  std::size_t batches_ = 0;
};

}  // namespace rowjit
