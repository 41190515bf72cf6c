#include "config/schedule_json.hpp"

namespace rowjit {

nlohmann::ordered_json to_json(const Schedule& schedule) {
  return {{"strategy", name_of(schedule.strategy)},
          {"access", name_of(schedule.access)},
          {"threads_per_row", schedule.threads_per_row},
          {"rows_per_block", schedule.rows_per_block},
          {"row_turns", schedule.row_turns},
          {"cluster_blocks", schedule.cluster_blocks},
          {"pack", schedule.pack},
          {"trips", schedule.trips},
          {"keep", schedule.keep},
          {"dependent_launch", schedule.dependent_launch}};
}

nlohmann::ordered_json widths_json(const Bucket& bucket) {
  nlohmann::ordered_json last;
  if (bucket.has_end()) last = bucket.last_width;
  return {bucket.first_width, last};
}

}  // namespace rowjit
