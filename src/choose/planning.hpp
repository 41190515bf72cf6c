// Everything but the call itself that decides which kernel a call gets.
#pragma once

#include <forward_list>
#include <functional>
#include <map>
#include <string>

#include "choose/own_buckets.hpp"
#include "schedule/tuning.hpp"

namespace rowjit {

// Every width in every layout. Its kernel, the general one, stands in for those that are missing.
inline constexpr Bucket kGeneralBucket{0, Bucket::kNoEnd, Layout::scattered, false, false};

// Whether its widths are not those of a built-in bucket.
bool has_own_edges(const Signature& signature, const Bucket& own, const Target& target);

struct ScheduleChoice {
  Schedule schedule;
  std::string record = {};  // The place of the record that gave it; empty for the heuristic.
};

class Planning {
 public:
  Planning(const Target& gpu) : target(gpu) {}  // NOLINT(google-explicit-constructor)

  // They go before those added earlier, and must be for this GPU. Among them, one with its own
  // edges goes first, and the narrower before the wider.
  void add_records(const TuningRecords& records);

  [[nodiscard]] Bucket bucket_of(const Signature& signature, const CallForm& form) const;
  [[nodiscard]] Bucket bucket_of(const Problem& problem) const {
    return bucket_of(problem.signature, form_of(problem));
  }

  [[nodiscard]] ScheduleChoice choose(const Signature& signature, const Bucket& bucket) const;

  Target target;
  OwnBuckets own_buckets;  // They take their calls from the built-in ones.
  bool batch_invariant = false;
  std::function<void(const std::string&)> warn = [](const std::string& /*message*/) {};

 private:
  [[nodiscard]] std::optional<ScheduleChoice> recorded(const Signature& signature,
                                                       const Bucket& bucket) const;
  [[nodiscard]] std::optional<Schedule> if_legal(const TuningRecord& record,
                                                 const Signature& signature) const;

  std::map<Bucket, std::forward_list<TuningRecord>> records_;
};

}  // namespace rowjit
