// A module as text: its operands, its buffers, and what each launch does.
#include <fmt/core.h>

#include "codegen/code.hpp"
#include "ir/expression.hpp"
#include "ir/print.hpp"
#include "report/reports.hpp"
#include "support/text.hpp"

namespace rowjit::report {
namespace {

// A size that has a name stands as that, unless it is the one being defined.
Expression formula(const Module& module, SizeId id, bool defines = false) {
  using enum SizeRule::Op;
  const SizeRule& rule = module.sizes[id];
  if (!rule.name.empty() && !defines) return {std::string(rule.name)};
  const auto both = [&] { return std::vector{formula(module, rule.a), formula(module, rule.b)}; };
  // clang-format off
  switch (rule.op) {
    case constant: return literal(std::to_string(rule.constant));
    case rows: return {"rows"};
    case width: return {"width"};
    case rows_side_by_side: return {"rows_side_by_side"};
    case has_short_runs: return {"has_short_runs"};
    case rest: return {"rest"};
    case sets: return {"sets"};
    case resident_blocks: return {"resident_blocks"};
    case l2_bytes: return {"l2_bytes"};
    case add: return spell(Kind::add, "+", both());
    case subtract: return spell(Kind::subtract, "-", both());
    case multiply: return spell(Kind::multiply, "*", both());
    case divide: return spell(Kind::divide, "//", both());
    case divide_up: return spell_call("ceil", {spell(Kind::divide, "/", both())});
    case min: return spell_call("min", both());
    case max: break;
  }
  // clang-format on
  return spell_call("max", both());
}

// The text for each action of a statement, in the order of its enum.
std::string_view by_action(auto action, std::initializer_list<std::string_view> texts) {
  return std::data(texts)[static_cast<std::size_t>(action)];
}

class BodyWriter {
 public:
  BodyWriter(const Program& program, const Module& module,
             const std::vector<std::string>& spellings, Code& text)
      : program_(program), module_(module), spellings_(spellings), text_(text) {}

  void operator()(const Heading& /*heading*/) {}
  void operator()(const OpenOutput& /*output*/) {}
  void operator()(const Name& /*name*/) {}
  void operator()(const TemplateCall& call) {
    if (!call.meaning.empty()) text_.line("{}", call.meaning);
  }
  void operator()(const Begin& begin) { text_.open(fmt::format("{}:", begin.meaning)); }
  void operator()(const End& /*end*/) { text_.close_silently(); }
  void operator()(const WaitForPreviousKernel& /*wait*/) {
    text_.line("wait for the previous kernel");
  }

  void operator()(const PlaceTile& tile) {
    text_.line("tile: {}", tile.meaning);
    if (!tile.kept.empty())
      text_.line("keep in registers: {}", list({tile.kept.begin(), tile.kept.end()}));
  }

  void operator()(const ChooseEntry& entry) {
    const Input& table = program_.inputs[entry.operand];
    text_.line("choose the entry of {} by {}", table.name, table.index);
  }

  void operator()(const Load& load) {
    if (module_.views[load.operand].is_prefetched)
      text_.line("prefetch {}, unless the rows share it", program_.operand_name(load.operand));
    text_.line("load {}{}{}{}", program_.operand_name(load.operand),
               module_.views[load.operand].is_read_at_use ? " as it is needed" : "",
               load.limits.empty() ? "" : " where ",
               list({load.limits.begin(), load.limits.end()}));
  }

  void operator()(const Transfer& transfer) {
    if (transfer.action == Transfer::Action::next_turn) return;
    text_.line(
        "{} {}",
        transfer.action == Transfer::Action::store ? "write back" : "prefetch the next tile of",
        program_.operand_name(transfer.operand));
  }

  void operator()(const Pass& pass) {
    std::vector<std::string> terms;
    bool loops = false;
    for (const Term& term : pass.terms) {
      const bool stores = term.use == Term::Use::store;
      const bool is_of_rows =
          term.use == Term::Use::add_to_rows || term.use == Term::Use::add_early;
      loops = loops || !(stores || is_of_rows) || varies_along_row(program_[term.node].level);
      terms.push_back(stores ? "store " + program_.operand_name(term.operand)
                             : spellings_[term.node]);
      if (term.use == Term::Use::hold) terms.back().insert(0, "hold ");
      if (term.use == Term::Use::reduce_group) terms.back() += ", among the group's lanes";
      if (term.use == Term::Use::leave_runs) terms.back() += ", in parts";
      if (term.use == Term::Use::sum_rescaled || term.use == Term::Use::find_place)
        terms.back() += module_.schedule.strategy == Strategy::stream
                            ? ", against the thread's own maximum"
                            : ", against the warp's own maximum";
    }
    text_.line("{}: {}", pass.only_column ? "pass over one column" : (loops ? "pass" : "once"),
               join(terms, "; "));
  }

  void operator()(const WarpExchange& /*exchange*/) {
    if (!module_.lies_across_rows && module_.schedule.threads_per_row > 1)
      text_.line("exchange within the warp");
  }

  void operator()(const Exchange& exchange) {
    text_.line("exchange among {}: phase {}{}", exchange.scope, exchange.phase + 1,
               exchange.ends_in_first ? ", to the first block alone" : "");
  }

  void operator()(const Partials& partials) {
    text_.line(
        "{} phase {}",
        by_action(partials.action, {"leave the chunk's results of", "merge the chunks' results of",
                                    "leave the row's results of", "recall the results of",
                                    "go on with the row's results of"}),
        partials.phase + 1);
  }

  void operator()(const Running& running) {
    if (running.action == Running::Action::merge_chunk)
      text_.line("merge the chunk's results of phase {} into the thread's", running.phase + 1);
    if (running.action == Running::Action::merge_lanes && !module_.lies_across_rows)
      text_.line("exchange within the warp");
  }

  void operator()(const GroupTotals& totals) {
    text_.line("{} {}", by_action(totals.action, {"merge the parts of", "recall"}),
               spellings_[totals.node]);
  }

  void operator()(const Search& search) {
    if (search.action == Search::Action::each_byte)
      text_.open(fmt::format("search for {}, for each byte:",
                             list(module_.phases[search.phase].reductions)));
    if (search.action == Search::Action::count) text_.line("pass: make a histogram");
  }

  void operator()(const Select& select) {
    const Phase& phase = module_.phases[select.phase];
    if (phase.method == Phase::Method::sample)
      return text_.line("draw a token from {}", spellings_[phase.sample.operands.logits]);
    text_.line("search for {}", spellings_[phase.subject]);
  }

  void operator()(const BeginStage& begin) {
    text_.open(fmt::format("in stage {}, as its last work:", begin.stage));
  }
  void operator()(const EndStage& /*end*/) { text_.close_silently(); }

  void operator()(const Reader& reader) {
    text_.open(fmt::format("to get {} in {}:", list(reader.values),
                           reader.is_single ? "one column" : "a warp's piece of the row"));
  }
  void operator()(const EndReader& /*end*/) { text_.close_silently(); }

  void operator()(const RowSums& sums) {
    text_.line(
        "{} {}",
        by_action(sums.action, {"start", "leave this block's part of", "total the parts of",
                                "for each element of a broadcast output, total its parts of"}),
        list(program_.row_sums));
  }

  void operator()(const EarlySums& sums) {
    text_.line("{} {}",
               by_action(sums.action,
                         {"start", "leave this block's part of", "total the parts of", "recall"}),
               list(program_.early_sums));
  }

 private:
  [[nodiscard]] std::string list(const std::vector<NodeId>& nodes) const {
    std::vector<std::string> texts;
    texts.reserve(nodes.size());
    for (const NodeId id : nodes) texts.push_back(spellings_[id]);
    return join(texts, "; ");
  }

  const Program& program_;
  const Module& module_;
  const std::vector<std::string>& spellings_;
  Code& text_;
};

void write_data(const Program& program, const Module& module, Code& text) {
  constexpr std::array<std::string_view, 5> kAddresses{"dense", "contiguous", "strided",
                                                       "on two axes", "scattered"};
  text.paragraph();
  for (std::size_t i = 0; i < module.views.size(); ++i) {
    const View& view = module.views[i];
    const std::string shape =
        view.extent == Extent::element
            ? fmt::format("{}, {}", kAddresses.at(static_cast<std::size_t>(view.addresses)),
                          name_of(view.access))
            : fmt::format("one value a {}", name_of(view.extent));
    const Part& part = program.part(i);
    std::string within = part.is_leading ? ", leading" : "";
    if (part.cut != Cut::none)
      within += fmt::format(", {} of {}", part.index == 0 ? "first" : "second", name_of(part.cut));
    text.line("view {}: {}, {}{}", program.operand_name(i), name_of(view.dtype), shape, within);
  }
  for (const SharedBuffer& buffer : module.shared)
    text.line("shared {}: {} bytes", buffer.name, buffer.bytes);
  for (const WorkspaceBuffer& buffer : module.workspace)
    text.line("workspace {}: {} bytes", buffer.name, formula(module, buffer.bytes).text);
  for (std::size_t id = 0; id < module.sizes.size(); ++id) {
    if (!module.sizes[id].name.empty())
      text.line("size {} = {}", module.sizes[id].name,
                formula(module, static_cast<SizeId>(id), true).text);
  }
}

}  // namespace

std::string plan_text(const Program& program, const Kernel& kernel) {
  const Module& module = kernel.module;
  std::vector<std::string> spellings;
  const std::string printed = print(program, &spellings);
  Code text;
  text.open("kernel " + kernel.name);
  text.line("bucket:   {}", to_string(module.bucket));
  text.line("schedule: {}", to_string(module.schedule));
  text.close_silently();
  text.paragraph();
  for (const std::string_view line : split(trim(printed), '\n')) text.line("{}", line);
  write_data(program, module, text);
  int number = 0;
  for (const Launch& launch : module.launches) {
    text.paragraph();
    text.open(fmt::format("launch {}: {} blocks of {} threads{}", ++number,
                          formula(module, launch.blocks).text, launch.threads,
                          launch.cluster_blocks > 1
                              ? fmt::format(", in clusters of {}", launch.cluster_blocks)
                              : ""));
    if (launch.stage > 0) text.line("stage {} of the function {}", launch.stage, launch.suffix);
    BodyWriter writer(program, module, spellings, text);
    for (const Statement& statement : launch.body) std::visit(writer, statement);
    text.close_silently();
  }
  return text.text();
}

}  // namespace rowjit::report
