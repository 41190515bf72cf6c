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
#include "rowjit/engine.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/shape.hpp"
#include "support/text.hpp"
#include "tune/random_values.hpp"
#include "tune/verify.hpp"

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
  const std::vector<std::string> names = names_of(call.op().definition().program.outputs);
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

Arrays load_inputs(const Call& call, const RunOptions& options) {
  const std::vector<std::string> names = names_of(call.op().definition().program.inputs);
  std::optional<DType> dtype;
  std::optional<Dims> shape;
  if (options.call.dtype) dtype = parse_dtype(*options.call.dtype);
  if (options.call.shape) shape = parse_shape(*options.call.shape);

  Arrays inputs;
  if (options.inputs.empty()) {
    if (!shape) {
      fail_input("give --input {}=FILE.npy, or --shape for random values", names.front());
    }
    const DType random_type = dtype.value_or(DType::f32);
    for (const std::string& name : names) {
      inputs[name] = {random_type, *shape,
                      normal_values(random_type, element_count(*shape), inputs.size())};
    }
    log_line("no --input was given, so the inputs are random normal values");
  }
  for (const auto& [name, path] : parse_pairs("--input", options.inputs)) {
    check_name(call, "input", name, names);
    Array array = read_npy(path);
    if (shape && array.shape != *shape) {
      fail_input("{} has the shape {}, but --shape says {}", quote(path), to_string(array.shape),
                 to_string(*shape));
    }
    inputs[name] = dtype ? converted(std::move(array), *dtype) : std::move(array);
  }
  return inputs;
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

void run_on_gpu(Call call, Arrays& inputs, Arrays& outputs) {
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
  Engine engine;
  engine.run(call);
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
}

// No file is replaced until all have been written.
void save(const Paths& paths, Arrays& outputs) {
  std::list<PendingFile> files;
  for (const auto& [name, path] : paths) {
    Array array = std::move(outputs[name]);
    if (array.dtype == DType::bf16) array = converted(std::move(array), DType::f32);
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
  Arrays inputs = load_inputs(call, options);
  for (auto& [name, array] : inputs) call.bind(name, array.view());
  Arrays outputs;
  for (const OutputInfo& output : call.outputs()) {
    outputs[output.name] = zeros(output.dtype, output.shape);
    call.bind(output.name, outputs[output.name].view());
  }

  const bool on_gpu = takes_gpu(device);
  if (on_gpu) {
    run_on_gpu(call, inputs, outputs);
  } else {
    interpret(call);
  }
  if (options.check) check_results(call, on_gpu);
  save(paths, outputs);
}

}  // namespace rowjit::cli
