// The extension module. rowjit/_core.pyi describes it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "driver/context.hpp"
#include "ir/crossings.hpp"
#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "ir/rewrite.hpp"
#include "ir/row_chunks.hpp"
#include "ops/backward.hpp"
#include "ops/check.hpp"
#include "ops/shape_rules.hpp"
#include "ops/symbolic.hpp"
#include "ops/table.hpp"
#include "python/invocation.hpp"
#include "python/results.hpp"
#include "report/reports.hpp"
#include "runtime/device.hpp"
#include "runtime/settings.hpp"
#include "support/dtype.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace rowjit::python {
namespace {

using Names = std::vector<std::string>;
using Path = std::filesystem::path;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

template <class Test>
Names names_where(const std::vector<Operand>& operands, Test test) {
  Names names;
  for (const Operand& operand : operands) {
    if (test(operand)) names.push_back(operand.name);
  }
  return names;
}

// For rowjit.torch: the role and the name of each argument. A kind is "none", "array" or "other".
auto sort_for_torch(const Function& function, const Names& keywords, const Names& kinds) {
  constexpr std::array<std::string_view, 4> kRoles{"input", "setting", "keyword", "nothing"};
  const std::size_t by_position = kinds.size() - keywords.size();
  ArgumentSorter sorter(function, Interface::torch, by_position,
                        std::ranges::count(keywords, "end") > 0);
  std::vector<std::pair<std::string_view, std::string>> sorted;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const auto name =
        i < by_position ? std::nullopt : std::optional<std::string_view>(keywords[i - by_position]);
    const SortedArgument argument =
        sorter.sort(name, kinds[i] == "none", [&] { return kinds[i] == "array"; });
    sorted.emplace_back(kRoles.at(static_cast<std::size_t>(argument.role)), argument.name);
  }
  sorter.finish();
  return sorted;
}

// In a call that has these inputs, for each operand: its extent, whether it is a table, its number
// of parts, and whether they are a leading range.
auto forms_of_operands(const Function& function, const Names& inputs) {
  const OpDefinition& op = function.op.definition();
  Call call(function.op);
  for (const std::string& name : inputs) call.bind(name, {});
  std::map<std::string, std::tuple<std::string_view, bool, int, bool>> forms;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const Operand& operand = op.operand(i);
    forms[operand.name] = {name_of(operand.extent), is_table(call, i), parts_of(call, i),
                           operand.is_leading};
  }
  return forms;
}

void define_function(nb::module_& module) {
  nb::class_<Function> function(module, "Function");
  const auto fact = [&](const char* name, auto get) {
    function.def_prop_ro(name, [get](const Function& self) { return get(self.op.definition()); });
  };
  fact("name", [](const OpDefinition& op) { return op.name; });
  fact("_summary", [](const OpDefinition& op) { return op.summary; });
  fact("_rules", [](const OpDefinition& op) { return report::rules_text(op); });
  fact("inputs", [](const OpDefinition& op) { return names_of(op.inputs); });
  fact("outputs", [](const OpDefinition& op) { return names_of(op.outputs); });
  fact("settings", [](const OpDefinition& op) { return names_of(op.settings); });
  fact("_is_random", [](const OpDefinition& op) { return op.is_random; });
  fact("_reduces", [](const OpDefinition& op) {
    if (op.reduces == Reduces::nothing || !op.takes_shape_from_inputs()) return false;
    const Program program = op.write({});
    return !program.is_elementwise || program.has_totals() || !program.group_reductions.empty();
  });
  fact("_reduces_later_axes",
       [](const OpDefinition& op) { return op.reduces == Reduces::later_axes; });
  fact("_reduces_nothing", [](const OpDefinition& op) { return op.reduces == Reduces::nothing; });
  fact("_takes_shape", [](const OpDefinition& op) {
    return !op.takes_shape_from_inputs() && op.shape_rule != ShapeRule::range;
  });
  fact("_dtype_rules", [](const OpDefinition& op) {
    std::map<std::string, std::string_view> rules;
    for (std::size_t i = 0; i < op.operand_count(); ++i)
      rules[op.operand(i).name] = kDTypeRuleNames.at(std::size_t(op.operand(i).dtype_rule));
    return rules;
  });
  fact("_has_picks", [](const OpDefinition& op) { return op.write({}).has_picks; });
  fact("_usual_outputs", [](const OpDefinition& op) {
    return names_where(op.outputs, [](const Operand& output) { return !output.is_on_request; });
  });
  fact("_constant_settings", [](const OpDefinition& op) {
    Names names;
    for (const Setting& setting : op.settings) {
      if (setting.is_constant || setting.counts_picks || setting.constant_at_width != nullptr)
        names.push_back(setting.name);
    }
    return names;
  });
  fact("_depends_on_width", [](const OpDefinition& op) {
    return std::ranges::any_of(
        op.settings, [](const Setting& setting) { return setting.constant_at_width != nullptr; });
  });
  fact("_outputs_with_gradients",
       [](const OpDefinition& op) { return names_where(op.outputs, is_differentiable); });
  fact("_is_range", [](const OpDefinition& op) { return op.shape_rule == ShapeRule::range; });
  fact("_output_dtypes", [](const OpDefinition& op) {
    std::vector<std::string_view> names;
    for (const DType dtype : op.outputs.front().dtypes) names.push_back(name_of(dtype));
    return names;
  });
  function.def_ro("_positional", &Function::positional)
      .def(nb::init<const Function&>())
      .def_prop_ro(
          "text", [](const Function& self) { return self.op.text(); },
          "Its program, as compile() reads it.")
      .def("backward", [](const Function& self) { return Function(self.op.backward()); })
      .def("_sort_for_torch", sort_for_torch)
      .def("_forms", forms_of_operands)
      .def("__call__", invoke<Interface::plain>)
      .def("_call_from_torch", invoke<Interface::torch>)
      .def("_call_spread", [](const Function& self, SpreadCall& spread, const nb::kwargs& kwargs) {
        return invoke(self, Interface::plain, nb::borrow<nb::args>(nb::tuple()), kwargs, &spread);
      });
  nb::class_<PlannedCall>(module, "PlannedCall")
      .def(nb::init<const Function&, Names, Names, nb::handle, nb::handle, const nb::dict&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("results", &PlannedCall::results);
  module.def("builtins",
             [] { return std::vector<Function>(builtin_ops().begin(), builtin_ops().end()); });
  module.def(
      "parse",
      [](std::string_view text, std::string_view name) { return Function(Op::parse(text, name)); },
      Unlocked());
  module.def("load", [](const Path& path, std::string_view name) {
    return Function(op_of(read_program(path, name)));
  });
}

CallPattern make_pattern(const Function& function, std::string_view shape, nb::handle dtype,
                         nb::handle axis, std::string_view layout, const Names& operands,
                         const nb::dict& dtypes, const nb::dict& settings) {
  CallPattern pattern{Call(function.op),
                      dtype.is_none() ? usual_dtype(function.op.definition()) : dtype_from(dtype),
                      parse_shape(shape), parse_layout_class(layout), operands};
  set_axes(pattern.call, axis);
  for (const auto [name, own] : dtypes) pattern.dtypes[nb::str(name).c_str()] = dtype_from(own);
  for (const auto [name, value] : settings) set_setting(pattern.call, nb::str(name).c_str(), value);
  return pattern;
}

Planning planning_for(const EngineOptions& options, const std::optional<std::string>& arch) {
  return EngineSettings(options).planning_for(
      arch ? NamedTarget{target_named(*arch)} : default_target(), log_warning);
}

// By name: the dtype, and for each axis the name of its size, or the size.
auto results_of(const CallPattern& pattern, const Names& names) {
  const Call call = pattern.at(smallest(pattern.shape));
  std::vector<std::pair<std::string_view, std::vector<std::pair<std::string, std::int64_t>>>>
      results;
  for (const std::string& name : names) {
    const OutputInfo output = output_named(call, name);
    auto& sizes = results.emplace_back(name_of(output.dtype), 0).second;
    for (const Dimension& size : symbolic_shape_of(pattern, output))
      sizes.emplace_back(size.name, size.first);
  }
  return results;
}

// The texts of its RowChunks, the names that their numbers stand for, and the params' values.
auto chunks_of(const CallPattern& pattern, const Names& differentiated) {
  const Call call = pattern.at(smallest(pattern.shape));
  const Program program = stated_program(call);
  const Names inputs = tensor_names(program.inputs);
  Names numbers;
  for (const std::string& name : differentiated)
    numbers.push_back(fmt::format("i{}", std::ranges::find(inputs, name) - inputs.begin()));
  const auto [before, each] = in_chunks_of_rows(with_numbered_names(program), numbers);
  const Problem problem = check_shapes(call);
  nb::list values;
  for (std::size_t i = 0; i < program.params.size(); ++i) {
    const Number value = problem.params[i];
    program.params[i].type == Type::real ? values.append(value.real())
                                         : values.append(value.integer());
  }
  return std::tuple(before ? print(*before) : "", print(each), inputs,
                    tensor_names(program.outputs), values);
}

// Whether its columns can be cut, whether it then needs pieces, whether it does for rows that are
// spread, the outputs that are then partial sums, and the sizes of its groups.
auto spread_of(const CallPattern& pattern) {
  const Program program = stated_program(pattern.at(smallest(pattern.shape)));
  Names partial;
  for (const Output& output : program.outputs) {
    if (is_partial_sum(program, output)) partial.push_back(output.name);
  }
  const auto& groups = program.group_sizes;
  return std::tuple(!program.has_cutoff && !program.has_parts, needs_pieces(program, {.ranks = 1}),
                    needs_pieces(program, {.has_other_rows = true}), partial, groups);
}

void define_patterns(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<CallPattern>(module, "Pattern")
      .def(
          "as_called",
          [](const CallPattern& self, nb::handle dtype) {
            return as_called(self,
                             dtype.is_none() ? std::nullopt : std::optional(dtype_from(dtype)));
          },
          nb::arg().none())
      .def("results", results_of)
      .def("chunks", chunks_of)
      .def("spread", spread_of)
      .def("dtypes",
           [](const CallPattern& self) {
             const Call call = self.at(smallest(self.shape));
             const OpDefinition& op = call.op().definition();
             nb::dict dtypes;
             for (std::size_t i = 0; i < op.operand_count(); ++i) {
               if (const std::optional<Tensor>& tensor = CallAccess::tensor(call, i))
                 dtypes[op.operand(i).name.c_str()] = name_of(tensor->dtype);
             }
             return dtypes;
           })
      .def("numbered_program",
           [](const CallPattern& self) {
             const OpDefinition& op = self.call.op().definition();
             const Program program = standing_alone(stated_program(self.at(smallest(self.shape))),
                                                    op.inputs[op.shape_input()].name);
             return std::tuple(print(with_numbered_names(program)), tensor_names(program.inputs),
                               names_of(program.params));
           })
      .def("inputs_read",
           [](const CallPattern& self) { return self.at(smallest(self.shape)).inputs_read(); })
      .def("program",
           [](const CallPattern& self) {
             return print(stated_program(self.at(smallest(self.shape))));
           })
      .def(
          "explain",
          [](const CallPattern& self, const EngineOptions& options,
             const std::optional<std::string>& arch) {
            return report::explanation(self, planning_for(options, arch), true);
          },
          "options"_a, "arch"_a.none(), Unlocked())
      .def(
          "dump",
          [](const CallPattern& self, const EngineOptions& options,
             const std::optional<std::string>& arch, std::string_view emit) {
            std::vector<report::Dump> dumps;
            {
              const nb::gil_scoped_release unlocked;
              dumps = report::dump_kernels(parse_choice("emit", emit, report::dump_forms()), self,
                                           planning_for(options, arch), true);
            }
            nb::dict files;
            for (const auto& [name, contents] : dumps)
              files[name.c_str()] = nb::bytes(contents.data(), contents.size());
            return files;
          },
          "options"_a, "arch"_a.none(), "emit"_a);
  module.def("pattern", make_pattern, "function"_a, "shape"_a, "dtype"_a.none(), "axis"_a.none(),
             "layout"_a, "operands"_a, "dtypes"_a, "settings"_a);
  module.def("read_workload", read_workload);
}

void define_engine(nb::module_& module) {
  nb::class_<EngineOptions>(module, "Options")
      .def(nb::init<>())
      .def("copy", [](const EngineOptions& self) { return self; })
      .def("set_jit",
           [](EngineOptions& self, std::string_view jit) { self.jit = parse_jit("jit", jit); })
      .def("may_compile", [](const EngineOptions& self) { return jit_of(self) != Jit::off; })
      .def_rw("compile_ahead", &EngineOptions::compile_ahead)
      .def_rw("compile_helper", &EngineOptions::compile_helper)
      .def_rw("cache_dir", &EngineOptions::cache_dir)
      .def_rw("cache_max_bytes", &EngineOptions::cache_max_bytes)
      .def_rw("dump_dir", &EngineOptions::dump_dir)
      .def_rw("tuning", &EngineOptions::tuning)
      .def_rw("builtin_tuning", &EngineOptions::builtin_tuning)
      .def_rw("batch_invariant", &EngineOptions::batch_invariant)
      .def_rw("dependent_launch", &EngineOptions::dependent_launch);
  module.def("replace_engine", replace_engine);
  module.def("prepare", [](std::vector<CallPattern> patterns, int device, bool with_stand_ins) {
    // Calls get their workspaces from their frameworks, so the engine's pool need not be made.
    struct Later final : WorkspaceSource {
      void* allocate(std::size_t /*bytes*/) override { return nullptr; }
    } later;
    for (CallPattern& pattern : patterns) CallAccess::take_workspace_from(pattern.call, later);
    Engine& engine = shared_engine();
    const nb::gil_scoped_release unlocked;
    const ContextScope context = ContextScope::on_device(device);
    if (with_stand_ins) return engine.prepare(patterns);
    for (const CallPattern& pattern : patterns) engine.prepare(pattern.at(smallest(pattern.shape)));
  });
  module.def("counters", [] {
    const auto [hits, general_calls, disk_hits, compiles, disk_seconds, compile_seconds] =
        shared_engine().counters();
    return std::tuple(hits, general_calls, disk_hits, compiles, disk_seconds, compile_seconds);
  });
}

void define_generator(nb::module_& module) {
  using nb::literals::operator""_a;
  using Pair = std::pair<std::uint64_t, std::uint64_t>;
  nb::class_<Generator>(module, "Generator",
                        "A seed, and the offset of the next random numbers. Threads may share it.")
      .def(
          "__init__",
          [](Generator* self, std::uint64_t seed, std::uint64_t offset) {
            new (self) Generator({seed, offset});
          },
          "seed"_a = 0, "offset"_a = 0)
      .def_prop_rw(
          "state",
          [](const Generator& self) {
            const RandomState state = self.state();
            return Pair(state.seed, state.offset);
          },
          [](Generator& self, const Pair& state) {
            self.restore({state.first, state.second});
          },
          "The seed and the offset.")
      .def(
          "skip", [](Generator& self, std::uint64_t blocks) { self.skip(blocks); }, "blocks"_a,
          "Move ahead by blocks of four words.")
      .def(
          "save", [](const Generator& self) { return save_random_state(self.state()); },
          "The state as JSON.")
      .def(
          "restore",
          [](Generator& self, std::string_view text) { self.restore(load_random_state(text)); },
          "text"_a, "Go on from what save() gave.")
      .def("__getstate__", [](const Generator& self) { return save_random_state(self.state()); })
      .def("__setstate__", [](Generator* self, std::string_view text) {
        new (self) Generator(load_random_state(text));
      });
  module.def("default_generator", default_generator, nb::rv_policy::reference);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A message may quote a file that is not UTF-8.
    const std::string_view text = error.what();
    const nb::object message =
        nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
    PyErr_SetObject(error.cause() == Error::Cause::input ? PyExc_ValueError : PyExc_RuntimeError,
                    message.ptr());
  }
}

}  // namespace
}  // namespace rowjit::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  // Caches in torch and in this package hold ops until the process ends.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(rowjit::python::translate);
  module.attr("version") = ROWJIT_VERSION;
  nanobind::dict long_names;
  for (const rowjit::DTypeFacts& facts : rowjit::kDTypes)
    long_names[nanobind::cast(facts.name)] = facts.long_name;
  module.attr("long_dtype_names") = long_names;
  module.def("dtype_facts", [](std::string_view name) {
    const rowjit::DType dtype = rowjit::parse_dtype(name);
    return std::pair(name_of(dtype), size_of(dtype));
  });
  rowjit::python::define_spread_call(module);
  rowjit::python::define_function(module);
  rowjit::python::define_engine(module);
  rowjit::python::define_patterns(module);
  rowjit::python::define_generator(module);
}
