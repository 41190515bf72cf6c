#include "kernels/trial.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <tuple>

#include "choose/candidates.hpp"
#include "choose/planning.hpp"
#include "ir/print.hpp"
#include "ops/check.hpp"
#include "reference/interpreter.hpp"
#include "reference/verify.hpp"
#include "support/arithmetic.hpp"
#include "support/dtype.hpp"
#include "tune/random_values.hpp"

namespace rowjit::test {
namespace {

constexpr std::size_t kGuardBytes = 256;
constexpr std::byte kPoison{0xff};

struct alignas(kGuardBytes) Page {
  std::array<std::byte, kGuardBytes> bytes;
};

template <class Visit>
void for_each_element(const Problem& problem, std::size_t operand, Visit visit) {
  for (std::int64_t row = 0; row < problem.row_count(operand); ++row) {
    for (std::int64_t column = 0; column < problem.row_length(operand); ++column)
      visit(row, column);
  }
}

// The operands in one buffer, with poison in the outputs and all around.
class Arena {
 public:
  Arena(const Trial& trial, const Problem& problem) {
    const Program& program = problem.program();
    std::size_t end = kGuardBytes;
    for (std::size_t i = 0; i < program.operand_count(); ++i) {
      const int shift = i < trial.shifts.size() ? trial.shifts[i] : 0;
      if (problem.completes_pairs(i)) {
        offsets_.push_back(offsets_.back() + size_of(problem.signature.dtypes[i]));
        continue;
      }
      const auto [lowest, bytes] = problem.span(i);
      const std::size_t start = end + round_up<std::size_t>(-lowest, kGuardBytes);
      offsets_.push_back(start + shift * size_of(problem.signature.dtypes[i]));
      end = round_up(offsets_.back() + lowest + bytes, kGuardBytes) + kGuardBytes;
    }
    for (int part = 0; trial.in_place && part < count_parts(program.part(0).cut); ++part)
      offsets_[program.inputs.size() + part] = offsets_[part];
    pages_.resize(end / kGuardBytes);
    std::memset(pages_.data(), static_cast<int>(kPoison), end);
  }

  std::span<std::byte> memory() { return std::as_writable_bytes(std::span(pages_)); }

  Problem place(Problem problem) {
    for (std::size_t i = 0; i < offsets_.size(); ++i) problem.data[i] = &memory()[offsets_[i]];
    return problem;
  }

 private:
  std::vector<Page> pages_;
  std::vector<std::size_t> offsets_;
};

Bucket bucket_of(const Trial& trial, const Target& target) {
  Problem problem = check_shapes(trial.call);
  for (std::size_t i = 0; i < trial.shifts.size(); ++i) {
    problem.data[i] =
        std::bit_cast<std::byte*>(trial.shifts[i] * size_of(problem.signature.dtypes[i]));
  }
  if (trial.is_general) return kGeneralBucket;
  if (trial.is_unbounded) return unbounded_bucket_of(problem.program(), form_of(problem));
  if (trial.is_wide)
    return wide_bucket_of(problem.program(), form_of(problem)).value_or(kGeneralBucket);
  Planning planning(target);
  planning.batch_invariant = trial.is_batch_invariant;
  Bucket bucket = planning.bucket_of(problem);
  bucket.few_rows = bucket.few_rows && !trial.as_many_rows;
  return bucket;
}

std::string lack_of_bounds(const Trial& trial, const Problem& shapes, const Verdict& verdict) {
  if (verdict.values == 0 && !trial.inspect && !shapes.has_nothing_to_write())
    return "no result was checked";
  const auto all = static_cast<double>(verdict.values + verdict.unbounded);
  return static_cast<double>(verdict.values) < trial.checked_share * all
             ? "too few results have an error bound"
             : "";
}

std::vector<double> values_of_output(const Problem& problem, const std::string& name) {
  std::size_t operand = problem.program().inputs.size();
  while (!name.empty() && problem.program().operand_name(operand) != name) ++operand;
  const DType dtype = problem.signature.dtypes[operand];
  std::vector<double> values;
  for_each_element(problem, operand, [&](auto row, auto column) {
    values.push_back(
        load_number(dtype, problem.address_of(operand, row, column)).as_real(type_of(dtype)));
  });
  return values;
}

}  // namespace

std::function<void(const std::vector<double>&)> equals(const std::vector<double>& wanted,
                                                       std::size_t first, bool is_tiled) {
  return [=](const std::vector<double>& y) {
    REQUIRE(y.size() >= first + wanted.size());
    for (std::size_t i = 0; i < (is_tiled ? y.size() - first : wanted.size()); ++i) {
      const double value = wanted[i % wanted.size()];
      if (y[first + i] == value || std::abs(y[first + i] - value) < 1e-6 ||
          (std::isnan(y[first + i]) && std::isnan(value)))
        continue;
      FAIL_CHECK("value " << first + i << " is " << y[first + i] << ", and not " << value);
      return;
    }
  };
}

void fill_inputs(const Trial& trial, const Problem& problem) {
  for (std::size_t i = 0; i < problem.program().inputs.size(); ++i) {
    const DType dtype = problem.signature.dtypes[i];
    const std::span<std::byte> memory = span_of(problem, i);
    const auto given = trial.given.find(problem.program().inputs[i].name);
    if (given != trial.given.end() || (i == 0 && trial.values)) {
      for_each_element(problem, i, [&](auto row, auto column) {
        const double value =
            (given != trial.given.end() ? given->second : trial.values)(row, column);
        store_number(
            dtype, problem.address_of(i, row, column),
            is_float(dtype) ? Number::of_real(value) : Number::of_integer(std::llround(value)));
      });
    } else if (!problem.completes_pairs(i)) {
      const double scale =
          is_float(dtype)
              ? trial.scale
              : static_cast<double>(problem.entries_chosen_by(i).value_or(problem.width)) *
                    trial.integer_scale;
      std::ranges::copy(
          normal_values(dtype, memory.size() / size_of(dtype), problem.width + i, scale),
          memory.begin());
    }
  }
}

std::span<std::byte> span_of(const Problem& problem, std::size_t operand) {
  const auto [lowest, bytes] = problem.span(operand);
  return {problem.data[operand] + lowest, bytes};
}

Kernel kernel_of(const Trial& trial, const Backend& backend) {
  const Target target = trial.target.value_or(backend.target());
  const Signature signature = check_shapes(trial.call).signature;
  const Bucket bucket = bucket_of(trial, target);
  return generate(
      signature, bucket,
      trial.schedule ? *trial.schedule : Planning(target).choose(signature, bucket).schedule);
}

std::vector<Schedule> schedules_of(const Trial& trial, const Backend& backend) {
  const Target target = trial.target.value_or(backend.target());
  return candidates(check_shapes(trial.call).signature, bucket_of(trial, target), target);
}

std::vector<Trial> in_every_style(const Trial& trial, const Backend& backend) {
  std::map<std::tuple<Strategy, Access, Loads, std::array<bool, 6>>, std::vector<Schedule>> styles;
  for (const Schedule& schedule : schedules_of(trial, backend)) {
    const bool shares_chunks =
        schedule.takes_chunks() && !schedule.across_rows && schedule.rows_per_block > 1;
    if (schedule.threads() > (shares_chunks ? 256 : 128)) continue;
    // The early loads are the same in every strategy.
    if (schedule.loads == Loads::early && (schedule.keep || schedule.prefetch)) continue;
    styles[{schedule.strategy,
            schedule.access,
            schedule.loads,
            {schedule.keep, schedule.row_turns > 1, schedule.prefetch, schedule.across_rows,
             schedule.cluster_blocks > 1, shares_chunks}}]
        .push_back(schedule);
  }
  std::vector<Trial> trials;
  for (const auto& [style, schedules] : styles) {
    trials.push_back(trial);
    trials.back().schedule = schedules[schedules.size() * 2 / 3];
  }
  return trials;
}

std::vector<Trial> only(std::vector<Trial> trials,
                        const std::function<bool(const Schedule&)>& test) {
  std::erase_if(trials, [&](const Trial& trial) { return !test(trial.schedule.value()); });
  REQUIRE_FALSE(trials.empty());
  return trials;
}

bool can_be_judged(const Trial& trial) {
  const Problem shapes = check_shapes(trial.call);
  Arena arena(trial, shapes);
  fill_inputs(trial, arena.place(shapes));
  Arena results = arena;
  interpret(results.place(shapes));
  Problem judged = results.place(shapes);
  std::copy_n(arena.place(shapes).data.begin(), shapes.program().inputs.size(),
              judged.data.begin());
  const Verdict verdict = verify_on_host(
      judged, trial.accuracy ? trial.accuracy : trial.call.op().definition().accuracy);
  return lack_of_bounds(trial, shapes, verdict).empty();
}

std::string fault_of(const Trial& trial, const Kernel& kernel, Backend& backend) {
  const Problem shapes = check_shapes(trial.call);
  Arena before(trial, shapes);
  fill_inputs(trial, before.place(shapes));
  Arena after = before;
  const Problem result = after.place(shapes);
  backend.run(kernel, result, after.memory());

  const Program& program = shapes.program();
  const Problem original = before.place(shapes);
  Problem judged = result;
  std::copy_n(original.data.begin(), program.inputs.size(), judged.data.begin());
  const Verdict verdict = verify_on_host(
      judged, trial.accuracy ? trial.accuracy : trial.call.op().definition().accuracy);
  if (!verdict.passed()) return verdict.first_failure;
  if (std::string lack = lack_of_bounds(trial, shapes, verdict); !lack.empty()) return lack;
  if (trial.inspect) trial.inspect(values_of_output(result, trial.inspected));

  for (std::size_t i = program.inputs.size(); i < program.operand_count(); ++i) {
    for (const std::byte* address : result.addresses(i)) {
      std::memcpy(original.data[i] + (address - result.data[i]), address,
                  size_of(result.signature.dtypes[i]));
    }
  }
  const bool is_intact =
      std::memcmp(before.memory().data(), after.memory().data(), after.memory().size()) == 0;
  return is_intact ? "" : "memory outside the outputs has changed";
}

void check_trials(const std::vector<Trial>& trials, Backend& backend) {
  REQUIRE_FALSE(trials.empty());
  // Most trials of a sweep share their kernel, and finding it is slower than running it.
  std::map<std::string, std::size_t> known;
  std::vector<Kernel> kernels;
  std::vector<std::size_t> kernel_of_trial;
  for (const Trial& trial : trials) {
    const Target target = trial.target.value_or(backend.target());
    const Signature signature = check_shapes(trial.call).signature;
    std::string key = signature.program->name + to_hex(signature.program->digest) +
                      target.arch_name() + to_string(bucket_of(trial, target)) +
                      (trial.schedule ? to_string(*trial.schedule) : "");
    for (const DType dtype : signature.dtypes) key += name_of(dtype);
    if (known.emplace(key, kernels.size()).second) kernels.push_back(kernel_of(trial, backend));
    kernel_of_trial.push_back(known[key]);
  }
  std::vector<Kernel> distinct;
  for (const Kernel& kernel : kernels) {
    if (std::ranges::count(distinct, kernel.name, &Kernel::name) == 0) distinct.push_back(kernel);
  }
  backend.compile(distinct);

  for (std::size_t i = 0; i < trials.size(); ++i) {
    const Kernel& kernel = kernels[kernel_of_trial[i]];
    const Problem problem = check_shapes(trials[i].call);
    INFO(kernel.name << ", " << problem.rows << " x " << problem.width << ", "
                     << to_string(kernel.module.schedule));
    INFO(print(problem.program()) << to_string(kernel.module.bucket));
    const std::string fault = fault_of(trials[i], kernel, backend);
    INFO(fault);
    CHECK(fault.empty());
  }
}

}  // namespace rowjit::test
