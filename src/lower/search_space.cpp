#include "lower/search_space.hpp"

#include <bit>

#include "lower/names.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {

SearchSpace::SearchSpace(const Signature& signature, const Phase& phase, const SearchTeam& team) {
  constexpr std::size_t kBinsBytes = 8 * kKiB;
  constexpr std::size_t kFixedBytes = 376;  // With room for padding.
  const Program& program = *signature.program;
  if (phase.method == Phase::Method::top_k) {
    const auto most = static_cast<unsigned>(program.most_of(program[phase.subject].picks));
    sets = std::clamp(static_cast<int>(std::bit_ceil(2 * most)), 128, 1024);
    room = std::max(static_cast<int>(std::bit_ceil(most)), 1024);
  }
  const NodeId value = values_read_by(program, phase).front();
  const std::size_t key = value_bytes(signature, value);
  const std::size_t list = room * (entry_bytes(key, team.column_bytes()) + (room <= 256 ? 16 : 0));
  const std::size_t meetings = std::size_t{16} * (team.threads / kWarpLanes) * (team.blocks + 1);
  type = fmt::format("SearchSpace<Schedule, {}, {}, {}, {}>", cuda_type(program[value].type),
                     team.column_type(), sets, room);
  bytes = std::max(list, kBinsBytes) + meetings + sets * (key + 2) + kFixedBytes;
}

}  // namespace rowjit
