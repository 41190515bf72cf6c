#include "tune/jobs.hpp"

#include <algorithm>

#include "choose/heuristic.hpp"
#include "config/schedule_json.hpp"
#include "ops/check.hpp"
#include "ops/symbolic.hpp"
#include "runtime/reachable.hpp"
#include "schedule/operands.hpp"
#include "support/error.hpp"
#include "tune/probes.hpp"

namespace rowjit {
namespace {

// The far corner of a symbolic shape is timed only if it is of a likely size.
constexpr double kLargestCorner = 0x1p29;

std::vector<Problem> named_problems(const CallPattern& pattern) {
  std::vector<Dims> corners{smallest(pattern.shape)};
  Dims largest;
  double elements = 1;
  for (const Dimension& size : pattern.shape) {
    largest.push_back(size.last);
    elements *= std::max(static_cast<double>(size.last), 1.0);
  }
  if (largest != corners.front() && elements <= kLargestCorner) corners.push_back(largest);
  std::vector<Problem> problems;
  for (const Dims& sizes : corners) {
    const Problem problem = check_shapes(pattern.at(sizes));
    if (problem.rows > 0 && problem.width > 0) problems.push_back(problem);
  }
  return problems;
}

Planning planning_with_edges(const Signature& signature, const TuneRequest& request,
                             const Target& target) {
  Planning planning(target);
  for (std::size_t i = 1; i < request.edges.size(); ++i) {
    const std::int64_t first = request.edges[i - 1] == 0 ? 0 : request.edges[i - 1] + 1;
    for (std::size_t layout = 0; layout < kLayoutNames.size(); ++layout) {
      for (const bool few_rows : {false, true}) {
        for (const bool is_dense : {false, true}) {
          planning.own_buckets.add(signature, {first, request.edges[i], static_cast<Layout>(layout),
                                               few_rows, is_dense});
        }
      }
    }
  }
  return planning;
}

// Dependent launch is only a gain, so it doubles no search that does not ask for that.
void narrow(std::vector<Schedule>& schedules, const TuneRequest& request, const Target& target) {
  const bool names_launch = request.filter.limits("dependent_launch");
  std::erase_if(schedules, [&](const Schedule& schedule) {
    return !request.filter.admits(schedule) ||
           (!names_launch && schedule.dependent_launch != target.dependent_launch);
  });
  const std::size_t most = request.is_pinned ? 1 : request.candidates.value_or(schedules.size());
  schedules.resize(std::min(schedules.size(), most));
}

void add_named(TuningJob& job, const Problem& problem) {
  const auto same = std::ranges::find_if(job.probes, [&](const Problem& other) {
    return other.rows == problem.rows && other.width == problem.width;
  });
  if (same < job.probes.begin() + static_cast<std::ptrdiff_t>(job.named)) return;
  if (same != job.probes.end()) job.probes.erase(same);
  job.probes.insert(job.probes.begin() + static_cast<std::ptrdiff_t>(job.named++), problem);
}

class JobList {
 public:
  explicit JobList(const Target& target) : target_(target) {}

  void add(const WorkloadItem& item) {
    const Problem model = check_shapes(item.pattern.at(smallest(item.pattern.shape)));
    const Planning planning = planning_with_edges(model.signature, item.tune, target_);
    const std::vector<Problem> named = named_problems(item.pattern);
    for (const Bucket& bucket : reachable_buckets(item.pattern, planning)) {
      TuningJob& job = job_for(item, model, bucket);
      for (const Problem& problem : named) {
        if (planning.bucket_of(problem) == bucket) add_named(job, problem);
      }
    }
  }

  std::vector<TuningJob> finish() {
    for (const auto& [place, complaint] : searches_) {
      if (!complaint.empty()) fail_input("{}: {}", place, complaint);
    }
    std::stable_partition(jobs_.begin(), jobs_.end(),
                          [](const TuningJob& job) { return job.named > 0; });
    return std::move(jobs_);
  }

 private:
  // Entries that share a bucket share what they ask of the tuner.
  TuningJob& job_for(const WorkloadItem& item, const Problem& model, const Bucket& bucket) {
    const Signature& signature = model.signature;
    const auto [place, is_new] = places_.try_emplace(
        std::tuple(signature.program->digest, signature.dtypes, bucket), jobs_.size());
    TuningJob* job = is_new ? &jobs_.emplace_back() : &jobs_[place->second];
    if (is_new) {
      job->signature = signature;
      job->bucket = bucket;
      job->op = &item.pattern.call.op().definition();
      job->probes = edge_probes(model, bucket, target_);
      job->widths = edge_widths(signature, bucket, target_);
      job->ladder = row_ladder(model, bucket, target_);
      job->has_own_edges = has_own_edges(signature, bucket, target_);
    }
    TuneRequest request = item.tune;
    const TuneRequest& earlier = job->request;
    request.candidates = std::max(request.candidates, earlier.candidates);
    if (request.filter_place.empty()) {
      request.filter = earlier.filter;
      request.filter_place = earlier.filter_place;
      request.is_pinned = earlier.is_pinned;
    } else if (!earlier.filter_place.empty() && to_string(earlier) != to_string(request)) {
      fail_input("{}: this asks something else of {} than {}", request.filter_place,
                 to_string(bucket), earlier.filter_place);
    }
    choose_candidates(*job, job->request = request);
    return *job;
  }

  void choose_candidates(TuningJob& job, const TuneRequest& request) {
    const std::vector<Schedule> legal = ranked_schedules(job.signature, job.bucket, target_);
    if (legal.empty() && !request.edges.empty()) {
      fail_input("{}: no one schedule serves {}; add an edge between them", request.edges_place,
                 to_string(job.bucket));
    }
    job.baseline =
        legal.empty() ? choose_schedule(job.signature, job.bucket, target_) : legal.front();
    narrow(job.candidates = legal, request, target_);
    if (request.filter_place.empty()) return;
    const std::string complaint =
        fmt::format("no such schedule is legal for {} on {}; {}", to_string(job.bucket),
                    target_.arch_name(), suggest_schedule(request.filter, legal));
    if (job.candidates.empty() && request.is_pinned)
      fail_input("{}: {}", request.filter_place, complaint);
    // A search need only suit one of its buckets.
    std::string& noted = searches_.try_emplace(request.filter_place, complaint).first->second;
    if (!job.candidates.empty()) noted.clear();
  }

  const Target& target_;
  std::vector<TuningJob> jobs_;
  std::map<std::tuple<Digest, std::array<DType, kMaxOperands>, Bucket>, std::size_t> places_;
  std::map<std::string, std::string> searches_;
};

}  // namespace

std::vector<std::pair<std::int64_t, std::int64_t>> TuningJob::named_shapes() const {
  std::vector<std::pair<std::int64_t, std::int64_t>> shapes;
  for (std::size_t i = 0; i < named; ++i) shapes.emplace_back(probes[i].rows, probes[i].width);
  return shapes;
}

void TuningJob::add_earlier_shape(std::int64_t rows, std::int64_t width) {
  const bool fits = width >= std::max<std::int64_t>(bucket.first_width, 1) &&
                    width <= bucket.last_width &&
                    (!bucket.has_whole_packs() || fills_packs(signature, width));
  if (fits && rows > 0 &&
      static_cast<double>(rows) * static_cast<double>(width) <= 8 * kLargestCorner)
    add_named(*this, probe_of(probes.front(), bucket, rows, width));
}

std::vector<TuningJob> tuning_jobs(const Workload& workload, const Target& target) {
  JobList list(target);
  for (const WorkloadItem& item : workload.items) list.add(item);
  return list.finish();
}

}  // namespace rowjit
