// Runs generated kernels on a backend, the host twin or the GPU, against the interpreter.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/test.hpp"
#include "ops/definition.hpp"
#include "runtime/pipeline.hpp"
#include "schedule/target.hpp"

namespace rowjit::test {

class Backend {
 public:
  virtual ~Backend() = default;

  // The GPU to schedule for, unless a trial names another.
  [[nodiscard]] virtual Target target() const = 0;

  // The twin is a thousand times slower than a GPU, and gets a sample of the larger tests.
  [[nodiscard]] virtual bool is_fast() const = 0;

  virtual void compile(const std::vector<Kernel>& kernels) = 0;

  // The problem's operands lie within `memory`, which is on the host.
  virtual void run(const Kernel& kernel, const Problem& problem, std::span<std::byte> memory) = 0;
};

// Each test program has its own.
std::unique_ptr<Backend> make_backend();

using Values = std::function<double(std::int64_t row, std::int64_t column)>;

struct Trial {
  Call call;  // With its inputs bound, and no data.
  std::optional<Target> target = {};
  bool as_many_rows = false;  // Takes the kernel for many rows, however few there are.
  bool is_general = false;
  bool is_wide = false;       // Takes the stand-in for its width, if it has one.
  bool is_unbounded = false;  // Takes the stand-in for all widths of its layout.
  bool is_batch_invariant = false;
  std::optional<Schedule> schedule = {};
  Accuracy accuracy = {};                    // In place of the op's own.
  Values values = {};                        // Of the first input. By default all are random.
  std::map<std::string, Values> given = {};  // Of other inputs.
  double scale = 3;                          // Of the random values.
  double integer_scale = 1.25;               // Random integers lie below this many times the width.
  std::vector<int> shifts = {};  // By operand: how many elements past an aligned address.
  bool in_place = false;         // The first output is the first input.

  // The share of the results that must have an error bound, and so be checked.
  double checked_share = 0.9;

  // Gets the first output once it has passed.
  std::function<void(const std::vector<double>&)> inspect = {};
  std::string inspected = {};  // Another output in its place.
};

// Checks that the values from `first` on are these, to six places. They repeat to the end if
// `is_tiled`.
std::function<void(const std::vector<double>&)> equals(const std::vector<double>& wanted,
                                                       std::size_t first = 0,
                                                       bool is_tiled = false);

void fill_inputs(const Trial& trial, const Problem& problem);

// The memory from an operand's lowest element to its highest.
std::span<std::byte> span_of(const Problem& problem, std::size_t operand);

Kernel kernel_of(const Trial& trial, const Backend& backend);

// Every schedule that is legal for the trial.
std::vector<Schedule> schedules_of(const Trial& trial, const Backend& backend);

// The trial once for each strategy, access and choice to keep values that is legal for it.
std::vector<Trial> in_every_style(const Trial& trial, const Backend& backend);

// Those of the trials whose schedules pass the test. There must be some.
std::vector<Trial> only(std::vector<Trial> trials,
                        const std::function<bool(const Schedule&)>& test);

// Whether enough of its results have an error bound. No kernel has a say in that.
bool can_be_judged(const Trial& trial);

// What is wrong with the result, or with the memory around it; empty if nothing.
std::string fault_of(const Trial& trial, const Kernel& kernel, Backend& backend);

void check_trials(const std::vector<Trial>& trials, Backend& backend);

inline void append(std::vector<Trial>& trials, const std::vector<Trial>& more) {
  trials.insert(trials.end(), more.begin(), more.end());
}

}  // namespace rowjit::test
