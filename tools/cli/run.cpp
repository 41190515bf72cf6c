// rowjit run: one call on .npy files.
#include <algorithm>
#include <filesystem>
#include <list>
#include <map>
#include <set>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/npy.hpp"
#include "driver/context.hpp"
#include "driver/memory.hpp"
#include "ops/check.hpp"
#include "reference/verify.hpp"
#include "rowjit/engine.hpp"
#include "support/dtype.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/shape.hpp"
#include "support/text.hpp"
#include "tune/random_values.hpp"

namespace rowjit::cli {
namespace {

using Arrays = std::map<std::string, Array>;
using Paths = std::vector<std::pair<std::string, std::string>>;

void check_name(const Call& call, std::string_view role, const std::string& name,
                const std::vector<std::string>& names) {
  if (std::ranges::count(names, name) == 0) {
    fail_input("{} has no {} {}; {}", call.op().name(), role, quote(name), suggest(name, names));
  }
}

Paths output_paths(const Call& call, const RunOptions& options) {
  const std::vector<std::string> names = names_of(call.op().definition().outputs);
  Paths paths = parse_pairs("--output", options.outputs);
  if (paths.empty() && !options.check) {
    fail_input("the results would go nowhere; give --output {}=FILE.npy, or --check",
               names.front());
  }
  std::set<std::filesystem::path> files;
  for (const auto& [name, path] : paths) {
    check_name(call, "output", name, names);
    if (!files.insert(std::filesystem::absolute(path).lexically_normal()).second) {
      fail_input("two outputs would be saved to {}", quote(path));
    }
  }
  return paths;
}

Dims sizes_of(const SymbolicShape& shape) {
  for (const Dimension& dimension : shape) {
    if (dimension.first != dimension.last)
      fail_input("run needs a number for the size {}", quote(dimension.name));
  }
  return smallest(shape);
}

// Without files, a call is described by --shape and --dtype.
Arrays random_inputs(Call& call, const CallOptions& options, const Paths& paths) {
  const OpDefinition& op = call.op().definition();
  if (!options.shape && op.takes_shape_from_inputs()) {
    fail_input("give --input {}=FILE.npy, or --shape for random values", op.inputs.front().name);
  }
  CallPattern pattern = make_pattern(options);
  for (const auto& [name, path] : op.takes_shape_from_inputs() ? paths : Paths{})
    pattern.operands.push_back(name);
  const Call described = pattern.at(sizes_of(pattern.shape));
  const auto width = static_cast<double>(check_shapes(described).width);
  Arrays inputs;
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    if (const std::optional<Tensor>& tensor = CallAccess::tensor(described, i)) {
      const auto table = std::ranges::find(op.inputs, op.inputs[i].name, &Operand::index);
      const double limit =
          table == op.inputs.end() ? width : static_cast<double>(element_count(tensor->shape));
      inputs[op.inputs[i].name] = {tensor->dtype, tensor->shape,
                                   normal_values(tensor->dtype, element_count(tensor->shape), i,
                                                 is_float(tensor->dtype) ? 1 : limit)};
    }
  }
  if (!op.takes_shape_from_inputs()) call = described;
  if (!inputs.empty()) log_line("no --input was given, so the inputs are random values");
  return inputs;
}

// The file may hold values of another 8-bit dtype, which were saved as f32.
void warn_if_rounded(const Array& array, DType dtype, const std::string& path) {
  if (const std::size_t count = count_inexact(array, dtype); count > 0) {
    log_warning(fmt::format("{} cannot hold {} of the values in {}, so they were rounded",
                            name_of(dtype), count, quote(path)));
  }
}

Arrays load_inputs(const CallPattern& named, const RunOptions& options) {
  const Call& call = named.call;
  const OpDefinition& op = call.op().definition();
  const DType dtype = parse_dtype(options.call.dtype.value_or("f32"));
  const bool converts =
      options.call.dtype && op.takes_shape_from_inputs() && !operand_meant_by(op, dtype);
  if (converts && !is_float(dtype))
    fail_input("--dtype converts floating-point inputs, so it cannot be {}", name_of(dtype));
  Arrays inputs;
  for (const auto& [name, path] : parse_pairs("--input", options.inputs)) {
    check_name(call, "input", name, names_of(op.inputs));
    // Few files hold bf16, so an input that is declared as that is converted too.
    const Operand& input = op.operand(op.operand_index(name));
    std::optional<DType> wanted;
    if (input.dtype_rule != DTypeRule::own && converts) wanted = input.default_dtype(dtype);
    if (input.dtypes.size() == 1 && !is_numpys_own(input.dtypes[0])) wanted = input.dtypes[0];
    if (named.dtypes.contains(name) && is_float(named.dtypes.at(name)))
      wanted = named.dtypes.at(name);
    Array array = read_npy(path, wanted);
    if (options.call.shape && name == op.inputs.front().name) {
      if (const Dims shape = sizes_of(parse_shape(*options.call.shape)); array.shape != shape) {
        fail_input("{} has the shape {}, but --shape says {}", quote(path), to_string(array.shape),
                   to_string(shape));
      }
    }
    if (!wanted && is_float(array.dtype) && std::ranges::all_of(input.dtypes, saturates) &&
        !std::ranges::all_of(input.dtypes, is_numpys_own)) {
      fail_input("{} holds {}, but '{}' must be {}; say which its values are, as in --with {}={}",
                 quote(path), name_of(array.dtype), name, either_of(input.dtypes), name,
                 name_of(input.dtypes.back()));
    }
    if (wanted && saturates(*wanted) && array.dtype != *wanted)
      warn_if_rounded(array, *wanted, path);
    if (wanted) array = converted(std::move(array), *wanted);
    inputs[name] = std::move(array);
  }
  for (const std::string& name : named.operands) {
    if (op.operand_index(name) < op.inputs.size() && !inputs.contains(name))
      fail_input("--with names the input '{0}', so give --input {0}=FILE.npy", name);
  }
  return inputs;
}

// Those that are saved or named. With none, or with no input to give the dtype, all.
Arrays empty_outputs(Call& call, const CallPattern& named, const Paths& paths) {
  const OpDefinition& op = call.op().definition();
  std::set<std::string> names;
  for (const auto& [name, path] : paths) names.insert(name);
  for (const std::string& name : named.operands) {
    if (op.operand_index(name) >= op.inputs.size()) names.insert(name);
  }
  if (names.empty() || !op.takes_shape_from_inputs()) {
    for (const OutputInfo& output : call.outputs()) names.insert(output.name);
  }
  Arrays outputs;
  for (const std::string& name : names) {
    const OutputInfo output = output_named(call, name);
    outputs[name] =
        zeros(named.dtypes.contains(name) ? named.dtypes.at(name) : output.dtype, output.shape);
    call.bind(name, outputs[name].view());
  }
  return outputs;
}

bool takes_gpu(const std::string& device) {
  if (device == "cpu") return false;
  const std::optional<std::string> obstacle = why_no_gpu();
  if (!obstacle) return true;
  if (device == "cuda") fail_environment("{}, or use --device cpu", *obstacle);
  log_line(
      fmt::format("no GPU, so running on the CPU with the reference interpreter: {}", *obstacle));
  return false;
}

void run_on_gpu(const KernelOptions& options, Call call, Arrays& inputs, Arrays& outputs) {
  const ContextScope context;
  log_line("running on the GPU, " + device_facts(context.device()).name);
  std::map<std::string, DeviceBuffer> buffers;
  for (const Arrays* arrays : {&inputs, &outputs}) {
    for (const auto& [name, array] : *arrays) {
      buffers[name] = DeviceBuffer(array.bytes.size());
      call.bind(name, {buffers[name].data(), array.dtype, array.shape});
    }
  }
  for (const auto& [name, array] : inputs) {
    copy_bytes(buffers[name].data(), array.bytes.data(), array.bytes.size());
  }
  Engine engine(engine_options(options));
  engine.run(call);
  if (engine.counters().general_calls > 0)
    log_line("the JIT is off and the cache lacks this bucket, so the general kernel ran");
  for (auto& [name, array] : outputs) {
    copy_bytes(array.bytes.data(), buffers[name].data(), array.bytes.size());
  }
}

void check_results(const Call& call, bool ran_on_gpu) {
  if (!ran_on_gpu) {
    log_line("nothing to check: the results are the reference's own");
    return;
  }
  const Verdict verdict = verify_on_host(check(call), call.op().definition().accuracy);
  if (!verdict.passed()) fail_internal("the check failed: {}", verdict.first_failure);
  log_line(fmt::format("check passed: {} values, the worst at {:.0f}% of the allowed error",
                       verdict.values, 100 * verdict.worst));
  if (verdict.unbounded > 0) {
    log_warning(
        fmt::format("{} more values could not be checked: the compute type does not determine them",
                    verdict.unbounded));
  }
}

// No file is replaced until all have been written.
void save(const Paths& paths, Arrays& outputs) {
  std::list<PendingFile> files;
  for (const auto& [name, path] : paths) {
    Array array = std::move(outputs[name]);
    if (!is_numpys_own(array.dtype)) array = converted(std::move(array), DType::f32);
    const std::string header = npy_header(array);
    const std::string_view data(reinterpret_cast<const char*>(array.bytes.data()),
                                array.bytes.size());
    files.emplace_back(path, std::initializer_list<std::string_view>{header, data});
  }
  for (PendingFile& file : files) file.commit();
}

}  // namespace

void run_command(const RunOptions& options) {
  Call call = make_call(options.call);
  const std::string device = parse_choice("--device", options.device, {"auto", "cuda", "cpu"});
  const Paths paths = output_paths(call, options);
  CallPattern named{call};
  add_operands(options.call, named);
  if (const OpDefinition& op = call.op().definition();
      options.call.dtype && !op.takes_shape_from_inputs()) {
    const Operand& leader = op.operand(op.dtype_leader());
    if (leader.leads_dtype()) named.dtypes.emplace(leader.name, parse_dtype(*options.call.dtype));
  }
  if (options.call.dtype) {
    const OpDefinition& op = call.op().definition();
    const DType dtype = parse_dtype(*options.call.dtype);
    if (const auto meant = operand_meant_by(op, dtype))
      named.dtypes.emplace(op.operand(*meant).name, dtype);
  }
  Arrays inputs = options.inputs.empty() ? random_inputs(call, options.call, paths)
                                         : load_inputs(named, options);
  for (auto& [name, array] : inputs) call.bind(name, array.view());
  Arrays outputs = empty_outputs(call, named, paths);

  const bool on_gpu = takes_gpu(device);
  if (on_gpu) {
    run_on_gpu(options.kernels, call, inputs, outputs);
  } else {
    interpret(call);
  }
  if (options.check) check_results(call, on_gpu);
  save(paths, outputs);
}

}  // namespace rowjit::cli
