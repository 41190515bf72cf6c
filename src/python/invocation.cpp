#include "python/invocation.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "driver/context.hpp"
#include "ops/check.hpp"
#include "ops/random.hpp"
#include "python/results.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace rowjit::python {
namespace {

Engine* current_engine = nullptr;  // The GIL guards it.

template <class T>
T cast_argument(nb::handle value, std::string_view name, std::string_view wanted) {
  T result{};
  if (!nb::try_cast(value, result))
    fail_type("{} must be {}, and not {}", name, wanted, nb::repr(value).c_str());
  return result;
}

nb::object as_tuple(const std::vector<nb::object>& objects) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(objects)));
  if (!tuple) throw nb::python_error();
  for (Py_ssize_t i = 0; i < std::ssize(objects); ++i)
    PyTuple_SetItem(tuple.ptr(), i, objects[i].inc_ref().ptr());
  return tuple;
}

void check_outputs(const OpDefinition& op, const std::vector<std::string>& names) {
  if (names.empty()) fail_input("{}: no output is wanted", op.name);
  for (const std::string& name : names) {
    if (std::ranges::count(op.outputs, name, &Operand::name) == 0)
      fail_input("{} has no output {}; {}", op.name, quote(name),
                 suggest(name, names_of(op.outputs)));
    if (std::ranges::count(names, name) > 1)
      fail_input("{}: the output {} is named twice", op.name, quote(name));
  }
}

class Invocation final : WorkspaceSource {
 public:
  template <class OpOrCall>
  Invocation(const OpOrCall& start, Interface interface, SpreadCall* spread)
      : call_(start),
        op_(call_.op().definition()),
        are_inputs_checked_(interface == Interface::torch || spread != nullptr),
        spread_(spread) {
    arrays_.reserve(op_.operand_count() + 1);
  }

  void take(const SortedArgument& argument, nb::handle value) {
    using enum SortedArgument::Role;
    const std::string_view name = argument.name;
    if (argument.role == input)
      call_.bind(name, add_array(value, name, are_inputs_checked_).tensor);
    if (argument.role == setting) set_setting(call_, name, value);
    if (argument.role == keyword) {
      const std::array places{&axis_, &outputs_, &dtype_, &shape_, &like_, &generator_, &out_};
      *places.at(static_cast<std::size_t>(argument.keyword)) = value;
    }
    is_seeded_ = is_seeded_ || name == kSeed || name == kOffset || name == kGeneratorSeed ||
                 name == kGeneratorOffset;
  }

  // rowjit.torch draws the seed of a call that has none.
  void take_as_seeded() { is_seeded_ = true; }

  nb::object run() {
    if (axis_) set_axes(call_, axis_);
    if (like_) check_mode_of(like_, "like");
    if (like_) add_array(like_, "like", true);
    const std::vector<nb::object> results =
        run(wanted_outputs(), dtype_ ? std::optional(dtype_from(dtype_)) : std::nullopt);
    if (results.size() == 1 && (!outputs_ || nb::isinstance<nb::str>(outputs_)))
      return results.front();
    return as_tuple(results);
  }

  std::vector<nb::object> run(const std::vector<std::string>& names, std::optional<DType> dtype) {
    wanted_dtype_ = dtype;
    std::vector<nb::object> results(names.size());
    take_given_outputs(names, results);
    if (dtype && op_.takes_shape_from_inputs()) {
      for (const std::string& name : outputs_given_dtype(op_, names, *dtype))
        describe_output(name, results[std::ranges::find(names, name) - names.begin()]);
    } else if (shape_ || !op_.takes_shape_from_inputs()) {
      describe_output(names.front(), results.front());
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!results[i]) results[i] = new_output(names[i]);
    }
    if (spread_ != nullptr) {
      spread_->run(call_, arrays_.front(), [&](Call& piece) { launch(piece); });
    } else {
      launch_with_generator();
    }
    return results;
  }

 private:
  const Array& add_array(nb::handle object, std::string_view name, bool needs_no_check = false) {
    const Array& array = arrays_.emplace_back(array_of(object, name, needs_no_check));
    const Array& first = arrays_.front();
    const auto place = [](const Array& each) {
      return each.gpu ? fmt::format("GPU {}", *each.gpu) : "the host";
    };
    if (array.gpu != first.gpu)
      fail_input("{}: '{}' is on {}, but the arrays before it are on {}", op_.name, name,
                 place(array), place(first));
    if (array.gpu && !array.framework->adapter.is(first.framework->adapter))
      fail_type(
          "{}: '{}' is of another framework than the arrays before it, and so on another stream",
          op_.name, name);
    return array;
  }

  [[nodiscard]] std::vector<std::string> wanted_outputs() const {
    std::vector<std::string> names;
    if (outputs_ && nb::isinstance<nb::str>(outputs_)) {
      names = {nb::cast<std::string>(outputs_)};
    } else if (outputs_) {
      names =
          cast_argument<std::vector<std::string>>(outputs_, "outputs", "a name or a list of names");
    } else if (out_ && nb::isinstance<nb::dict>(out_)) {
      names = cast_argument<std::vector<std::string>>(nb::borrow<nb::dict>(out_).keys(),
                                                      "the keys of out", "names");
    } else {
      names = usual_outputs(call_);
    }
    check_outputs(op_, names);
    return names;
  }

  void take_given_outputs(const std::vector<std::string>& names, std::vector<nb::object>& results) {
    const auto take_output = [&](std::size_t index, nb::handle object) {
      if (index >= names.size())
        fail_input("{}: out has an array for an output that is not wanted", op_.name);
      const Array& array = add_array(object, names[index]);
      if (!array.is_writable)
        fail_input("{}: the array for '{}' is read-only", op_.name, names[index]);
      array.framework->adapter.attr("will_overwrite")(object);
      call_.bind(names[index], array.tensor);
      results[index] = nb::borrow(object);
    };
    if (!out_) return;
    if (nb::isinstance<nb::dict>(out_)) {
      for (const auto [name, object] : nb::borrow<nb::dict>(out_))
        take_output(std::ranges::find(names, nb::str(name).c_str()) - names.begin(), object);
    } else if (nb::isinstance<nb::tuple>(out_)) {
      for (std::size_t i = 0; i < nb::len(out_); ++i) take_output(i, out_[i]);
    } else {
      take_output(0, out_);
    }
  }

  void describe_output(const std::string& name, const nb::object& given) {
    const bool takes_shape = !op_.takes_shape_from_inputs() && op_.shape_rule != ShapeRule::range;
    if (given && (shape_ || wanted_dtype_))
      fail_type("{}: out already has a shape and a dtype", op_.name);
    if (given) return;
    Tensor wanted{nullptr, wanted_dtype_ ? *wanted_dtype_ : dtype_of_call(call_), {}};
    if (takes_shape && like_) wanted.shape = arrays_.back().tensor.shape;
    if (!wanted_dtype_ && like_ &&
        op_.outputs.front().allows(arrays_.back().tensor.dtype, arrays_.back().tensor.dtype))
      wanted.dtype = arrays_.back().tensor.dtype;
    if (shape_) {
      const nb::object sizes =
          !nb::hasattr(shape_, "__len__") ? nb::make_tuple(shape_) : nb::borrow(shape_);
      wanted.shape =
          Dims(cast_argument<std::vector<std::int64_t>>(sizes, "shape", "a tuple of integers"));
    }
    if (const Operand& output = op_.operand(op_.operand_index(name)); !wanted_dtype_)
      wanted.dtype = output.default_dtype(wanted.dtype);
    call_.bind(name, wanted);
  }

  nb::object new_output(const std::string& name) {
    const OutputInfo info = output_named(call_, name);
    if (arrays_.empty())
      add_array(model_ = nb::module_::import_("rowjit._frameworks").attr("host_model")(), "like");
    nb::object result = empty_beside(arrays_.front(), info.dtype, info.shape);
    const Tensor& tensor = add_array(result, name, true).tensor;
    // JAX narrows 64 bits, unless that is turned off.
    if (wanted_dtype_ && tensor.dtype != info.dtype)
      fail_type("{}: this framework cannot make an array of {}", op_.name, name_of(info.dtype));
    call_.bind(name, tensor);
    return result;
  }

  void launch_with_generator() {
    if (generator_ && is_seeded_)
      fail_type("{}: give a seed and an offset, or a generator", op_.name);
    Generator* on_host = op_.is_random && !is_seeded_ ? &default_generator() : nullptr;
    const DeviceGenerator on_device{
        generator_ && !nb::try_cast(generator_, on_host) ? device_state() : nullptr};
    launch(call_, on_host, on_device);
  }

  void launch(Call& call, Generator* on_host = nullptr, const DeviceGenerator& on_device = {}) {
    const Array& first = arrays_.front();
    if (!first.gpu) {
      const nb::gil_scoped_release unlocked;
      check(call);
      if (on_host != nullptr) on_host->reserve(call);
      return interpret(call);
    }
    CallAccess::take_workspace_from(call, *this);
    Stream stream = current_stream(first);
    Engine& engine = shared_engine();
    const nb::gil_scoped_release unlocked;
    const ContextScope context = ContextScope::on_device(*first.gpu);
    if (on_device.state != nullptr) {
      engine.run(call, on_device, stream);
    } else if (on_host != nullptr) {
      engine.run(call, *on_host, stream);
    } else {
      engine.run(call, stream);
    }
    if (first.framework->is_synchronous)
      check_cuda(driver().cuStreamSynchronize(stream), "finish the work on the GPU");
  }

  // The framework hands the memory out again only to later work of the same stream, or else this
  // call waits for its own.
  void* allocate(std::size_t bytes) override {
    const nb::gil_scoped_acquire locked;
    const Array& first = arrays_.front();
    const nb::object memory =
        first.framework->shortcut.is_none()
            ? first.framework->adapter.attr("workspace")(first.object, bytes)
            : empty_beside(first, DType::u8, {static_cast<std::int64_t>(bytes)});
    if (memory.is_none()) return nullptr;
    workspaces_.emplace_back(memory, array_of(memory, "workspace", true));
    return workspaces_.back().second.tensor.data;
  }

  RandomState* device_state() {
    constexpr std::string_view kWanted =
        "generator must be a rowjit.Generator, or a seed and an offset in a contiguous int64 array "
        "on the GPU";
    if (!nb::hasattr(generator_, "__dlpack__")) fail_type("{}", kWanted);
    const Array& state = add_array(generator_, "generator");
    const Tensor& tensor = state.tensor;
    if (!state.gpu || tensor.dtype != DType::i64 || tensor.shape != Dims{2} ||
        (!tensor.strides.empty() && tensor.strides[0] != 1))
      fail_type("{}", kWanted);
    state.framework->adapter.attr("will_overwrite")(generator_);
    return static_cast<RandomState*>(tensor.data);
  }

  Call call_;
  const OpDefinition& op_;
  bool are_inputs_checked_;
  SpreadCall* spread_;
  std::vector<Array> arrays_;  // The first gives the framework and the device of the results.
  nb::object model_;
  std::vector<std::pair<nb::object, Array>> workspaces_;
  bool is_seeded_ = false;
  std::optional<DType> wanted_dtype_;
  nb::handle axis_, out_, outputs_, dtype_, shape_, like_, generator_;
};

}  // namespace

Engine& shared_engine() {
  if (current_engine == nullptr) replace_engine({});
  return *current_engine;
}

void replace_engine(const EngineOptions& options) { current_engine = new Engine(options); }

Generator& default_generator() {
  static Generator generator;
  return generator;
}

void set_setting(Call& call, std::string_view name, nb::handle value) {
  std::int64_t integer = 0;
  std::uint64_t large = 0;
  if (nb::isinstance<nb::str>(value)) {
    call.set(name, nb::cast<std::string_view>(value));
  } else if (PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, integer)) {
    call.set(name, integer);
  } else if (PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, large)) {
    call.set(name, large);
  } else {
    call.set(name, cast_argument<double>(value, name, "a number"));
  }
}

void set_axes(Call& call, nb::handle value) {
  constexpr std::string_view kWanted = "an integer or a tuple of integers";
  if (nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value)) {
    call.along_axes(cast_argument<std::vector<int>>(value, "axis", kWanted));
  } else {
    call.along(cast_argument<int>(value, "axis", kWanted));
  }
}

DType dtype_from(nb::handle value) {
  const nb::object name =
      nb::isinstance<nb::str>(value)
          ? nb::borrow(value)
          : nb::module_::import_("rowjit._frameworks").attr("dtype_name")(value);
  return parse_dtype(nb::cast<std::string_view>(name));
}

PlannedCall::PlannedCall(const Function& function, std::vector<std::string> inputs,
                         std::vector<std::string> outputs, nb::handle axis, nb::handle dtype,
                         const nb::dict& settings)
    : call_(function.op), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  check_outputs(function.op.definition(), outputs_);
  set_axes(call_, axis);
  if (!dtype.is_none()) dtype_ = dtype_from(dtype);
  for (const auto [name, value] : settings)
    set_setting(call_, nb::cast<std::string_view>(name), value);
}

nb::object PlannedCall::results(const nb::args& tensors) const {
  if (tensors.size() != inputs_.size())
    fail_type("{} was planned for {} tensors", call_.op().name(), inputs_.size());
  Invocation invocation(call_, Interface::torch, nullptr);
  invocation.take_as_seeded();
  for (std::size_t i = 0; i < inputs_.size(); ++i)
    invocation.take({SortedArgument::Role::input, inputs_[i]}, tensors[i]);
  return as_tuple(invocation.run(outputs_, dtype_));
}

nb::object invoke(const Function& function, Interface interface, const nb::args& args,
                  const nb::kwargs& kwargs, SpreadCall* spread) {
  ArgumentSorter sorter(function, interface, args.size(),
                        args.size() == 1 && !kwargs.empty() && kwargs.contains("end"));
  Invocation invocation(function.op, interface, spread);
  const auto take = [&](std::optional<std::string_view> name, nb::handle value) {
    invocation.take(
        sorter.sort(name, value.is_none(), [&] { return nb::hasattr(value, "__dlpack__"); }),
        value);
  };
  for (const nb::handle value : args) take({}, value);
  for (const auto [name, value] : kwargs) take(nb::cast<std::string_view>(name), value);
  sorter.finish();
  return invocation.run();
}

}  // namespace rowjit::python
