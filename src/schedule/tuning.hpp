// Schedules that were chosen by timing them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schedule/bucket.hpp"
#include "schedule/schedule.hpp"

namespace rowjit {

struct GpuKind {
  std::string name;
  int arch = 0;
  int sm_count = 0;

  static GpuKind of(const NamedTarget& gpu) {
    return {gpu.name, gpu.target.arch, gpu.target.sm_count};
  }

  // The typical GPU of an architecture has no name, and takes the records of any.
  [[nodiscard]] bool takes_records_of(const GpuKind& other) const {
    return arch == other.arch && sm_count == other.sm_count && (name.empty() || name == other.name);
  }

  bool operator==(const GpuKind&) const = default;
};

// "NVIDIA H100 80GB HBM3 (sm_90, 132 SMs)"
std::string to_string(const GpuKind& gpu);

struct TuningRecord {
  GpuKind gpu;
  std::shared_ptr<const Program> program;
  Signature signature;  // It points to that program.
  Bucket bucket;
  Schedule schedule;

  // What the tuner saw: the shapes that were named, as rows and width, and the share of copy speed
  // of the heuristic's schedule and of this one. They decide no kernel.
  std::vector<std::pair<std::int64_t, std::int64_t>> shapes = {};
  double before = 0;
  double after = 0;
  std::string request = {};  // The workload's pin or search.

  std::string place = {};  // Its file, and where in it.

  // It is for this very program, or for this built-in op as an earlier release wrote it.
  [[nodiscard]] bool serves(const Signature& other) const {
    return signature == other || (other.program->is_builtin && signature.dtypes == other.dtypes &&
                                  program->outline == other.program->outline);
  }

  [[nodiscard]] bool has_key_of(const TuningRecord& other) const {
    return gpu == other.gpu && bucket == other.bucket && serves(other.signature);
  }
};

using TuningRecords = std::vector<TuningRecord>;

}  // namespace rowjit
