#include "lower/long_searches.hpp"

#include <fmt/core.h>

#include "lower/names.hpp"
#include "lower/search_space.hpp"
#include "lower/trace.hpp"
#include "schedule/operands.hpp"
#include "support/arithmetic.hpp"

namespace rowjit {
namespace {

using Method = Phase::Method;

SearchTeam team_of(const Draft& draft) {
  constexpr std::int64_t kWidestForInt = 1 << 28;
  return {draft.schedule.threads_per_row, draft.schedule.cluster_blocks,
          draft.bucket.last_width > kWidestForInt};
}

// A weighted cutoff needs more than its values.
bool keeps_values(const Draft& draft, const Phase& phase) {
  return draft.schedule.keep && values_read_by(draft.program, phase).size() == 1;
}

// The columns of a block. As in templates/long_row.cuh, each warp has a run of them.
std::size_t kept_columns(const Draft& draft) {
  const Schedule& schedule = draft.schedule;
  const std::int64_t warps = schedule.threads_per_row / kWarpLanes;
  const std::int64_t multiple = std::int64_t{kWarpLanes} * std::max(schedule.pack, 4);
  return warps *
         round_up(ceil_div(draft.bucket.last_width, warps * schedule.cluster_blocks), multiple);
}

Trace trace_of_reader(const Program& program, const Phase& phase) {
  Pass pass;
  for (const NodeId id : values_read_by(program, phase))
    pass.terms.push_back({Term::Use::hold, id});
  return trace_passes(program, {}, {}, pass, false);
}

// Declares a function that computes the phase's values for a piece of the row, or for one column.
Body define_reader(Draft& draft, std::size_t phase, const std::string& name, bool is_single) {
  const Program& program = draft.program;
  Reader reader{name, values_read_by(program, draft.module.phases[phase]), is_single,
                draft.module.phases[phase].method == Method::cutoff};
  const Trace trace = trace_of_reader(program, draft.module.phases[phase]);
  reader.demands = trace.demands;
  Body body{reader};
  if (is_single) {
    draft.add_template("column_inputs");
    for (const std::size_t input : trace.inputs) body.emplace_back(Load{input, {}, true});
  } else {
    body += draft.load_tile(trace.inputs, true);
  }
  body.emplace_back(EndReader{});
  return body;
}

Body define_row(Draft& draft, std::size_t phase, const std::string& name) {
  const NodeId value = values_read_by(draft.program, draft.module.phases[phase]).front();
  const std::string reader = fmt::format("read_one{}", phase + 1);
  draft.add_template("readers");
  Body body = define_reader(draft, phase, reader, true);
  body.emplace_back(TemplateCall{fmt::format("const auto {} = computed_row<{}>(tile, {});", name,
                                             cuda_type(draft.program[value].type), reader)});
  return body;
}

Body find_top_k(const Draft& draft, std::size_t phase, bool ends_in_one) {
  const std::string count = count_code(draft.program[draft.module.phases[phase].subject].picks);
  return {Select{fmt::format("const auto found = top_k(search, shared.picks{}.columns, {});",
                             phase + 1, count),
                 phase},
          TemplateCall{ends_in_one ? "if (!found.is_here) return;"
                                   : fmt::format("share_picks(search, found, {});", count)}};
}

Body find_cutoff(const Draft& draft, std::size_t phase) {
  const Node& node = draft.program[draft.module.phases[phase].subject];
  return {Name{"amount", node.slots[2]},
          Select{fmt::format("const auto found = {}(search, amount);",
                             counts_elements(draft.program.nodes, node) ? "kth_largest"
                                                                        : "weighted_cutoff"),
                 phase}};
}

Body find_token(const Draft& draft, std::size_t index) {
  const Phase& phase = draft.module.phases[index];
  const SampleOperands& operands = phase.sample.operands;
  Body body{Name{"temperature", operands.temperature}, Name{"high_word", operands.high_word, true},
            Name{"low_word", operands.low_word, true}};
  const auto filter = [&](const char* name, std::optional<NodeId> id, const char* keeps_all) {
    if (id) body.emplace_back(Name{name, *id});
    return id ? name : keeps_all;
  };
  std::string settings = filter("top_k", operands.top_k, "0");
  (settings += ", ") += filter("top_p", operands.top_p, "1");
  (settings += ", ") += filter("min_p", operands.min_p, "0");
  body.emplace_back(Select{
      fmt::format("LongSample<decltype(search), {}, {}, {}> sampler(search, {{temperature, {}}});",
                  operands.top_k.has_value(), operands.top_p.has_value(),
                  operands.min_p.has_value(), settings),
      index});
  for (const NodeId id : std::span(phase.reductions).subspan(1)) {
    body.emplace_back(
        TemplateCall{fmt::format("const Real {} = sampler.{}();", result_name(draft.program, id),
                                 id == phase.sample.max ? "largest" : "sum_of_weights")});
  }
  return body += {TemplateCall{"const auto found = sampler.token(high_word, low_word);"}};
}

}  // namespace

bool can_stream_phases(const Program& program) {
  const auto is_of_own_column = [&](NodeId id) { return is_pointwise(program.nodes, id); };
  return std::ranges::all_of(
      find_phases(program, /*rescale=*/true, Residence::streamed), [&](const Phase& phase) {
        return !phase.is_scan &&
               std::ranges::all_of(values_read_by(program, phase), is_of_own_column);
      });
}

Body open_searches(Draft& draft) {
  const SearchTeam team = team_of(draft);
  Body body;
  std::size_t kept_bytes = 0;
  for (std::size_t index = 0; index < draft.module.phases.size(); ++index) {
    const Phase& phase = draft.module.phases[index];
    if (!phase.searches()) continue;
    draft.add_template(phase.method == Method::sample ? "long_sample" : "long_top_k");
    const SearchSpace space(draft.signature, phase, team);
    draft.add_shared({space.type, fmt::format("search{}", index + 1), space.bytes, kPackBytes});
    body.emplace_back(TemplateCall{fmt::format("shared.search{}.open();", index + 1)});
    if (phase.method == Method::top_k) {
      const int most = draft.program.most_of(draft.program[phase.subject].picks);
      draft.add_shared({fmt::format("PickSlots<{}, {}>", team.column_type(), most),
                        fmt::format("picks{}", index + 1), most * team.column_bytes()});
    }
    if (!keeps_values(draft, phase)) continue;
    const NodeId value = values_read_by(draft.program, phase).front();
    kept_bytes = std::max(kept_bytes, kept_columns(draft) * value_bytes(draft.signature, value));
  }
  if (kept_bytes > 0)
    draft.add_shared({fmt::format("KeptValues<{}>", kept_bytes), "kept", kept_bytes, kPackBytes});
  return body;
}

Body search_long_row(Draft& draft, std::size_t phase, bool ends_in_one) {
  const Phase& own = draft.module.phases[phase];
  const bool keeps = keeps_values(draft, own);
  Body body = define_row(draft, phase, "single");
  body += define_reader(draft, phase, "read_piece", false);
  if (!keeps) body.emplace_back(TemplateCall{"NothingKept kept;"});
  body += {TemplateCall{fmt::format(
               "const auto row = long_row<{}, {}>(tile, {}, read_piece, single);",
               cuda_type(draft.program[values_read_by(draft.program, own).front()].type),
               team_of(draft).column_type(), keeps ? "shared.kept" : "kept")},
           TemplateCall{fmt::format("auto search = long_search<{}>(shared.search{}, row);",
                                    draft.is_first_meeting(phase), phase + 1)}};
  if (own.method == Method::top_k) return body += find_top_k(draft, phase, ends_in_one);
  body += own.method == Method::cutoff ? find_cutoff(draft, phase) : find_token(draft, phase);
  if (ends_in_one) body.emplace_back(TemplateCall{"if (!found.is_here) return;"});
  return body += {TemplateCall{fmt::format(
                      "const auto {} = {};", result_name(draft.program, own.reductions.front()),
                      ends_in_one ? "found.value" : "shared_with_all(search, found)")},
                  Running{Running::Action::keep, phase}};
}

int resident_searchers(const Draft& draft) {
  // The most of any GPU. With less, the bound only holds a kernel to fewer registers than it could.
  constexpr std::size_t kSharedBytesOfSm = 227 * kKiB;
  const bool has_one_input =
      std::ranges::count(draft.program.inputs, Extent::element, &Input::extent) == 1;
  const int by_registers = kRegistersOfSm / draft.schedule.threads() / (has_one_input ? 64 : 128);
  const auto by_shared = static_cast<int>(kSharedBytesOfSm / (draft.module.shared_bytes + kKiB));
  return std::max(std::min(by_registers, by_shared), 1);
}

Body recall_in_stream(Draft& draft, std::size_t phase) {
  const Program& program = draft.program;
  const NodeId id = draft.module.phases[phase].subject;
  const Method method = draft.module.phases[phase].method;
  if (method == Method::top_k) {
    return {TemplateCall{fmt::format("[[maybe_unused]] const auto {} = shared.picks{}.list();",
                                     result_name(program, id), phase + 1)}};
  }
  if (method == Method::hold) return define_row(draft, phase, row_name(id));
  const std::string sum = result_name(program, id);
  Body body = define_row(draft, phase, sum + "_terms");
  return body += {Name{sum + "_column", picked_column(program.nodes, id).value()},
                  TemplateCall{fmt::format("const auto {0} = {0}_terms.at({0}_column) + 0;", sum)}};
}

}  // namespace rowjit
