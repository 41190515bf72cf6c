// Files of tuning records.
#pragma once

#include <filesystem>

#include "schedule/tuning.hpp"

namespace rowjit {

TuningRecords read_tuning(const std::filesystem::path& path);

// Those of configs/tuned/, embedded at build time.
const TuningRecords& builtin_tuning();

// Also refuses a record whose schedule is not legal on its GPU.
void check_tuning(const std::filesystem::path& path);

// Adds the records to the file, each in place of any with its key. The file is read again and
// replaced in one step, so what others have added meanwhile stays. `removed` go if they are
// unchanged. Returns all that it then has.
TuningRecords merge_tuning(const std::filesystem::path& path, const TuningRecords& records,
                           const TuningRecords& removed = {});

}  // namespace rowjit
