// One call of an op from Python: its arguments, its results and its launch.
#pragma once

#include "python/arguments.hpp"
#include "python/arrays.hpp"
#include "python/ranks.hpp"
#include "rowjit/rowjit.hpp"

namespace rowjit::python {

// The process's engine. One that is replaced stays alive, as graphs may still use its kernels.
Engine& shared_engine();
void replace_engine(const EngineOptions& options);

// For calls that give neither a seed nor a generator.
Generator& default_generator();

void set_setting(Call& call, std::string_view name, nb::handle value);

// From an integer, or a tuple or list of them.
void set_axes(Call& call, nb::handle value);

// From a name, or from a dtype of NumPy, PyTorch, CuPy or JAX.
DType dtype_from(nb::handle value);

// rowjit.torch has already made sure that its tensors are plain, and that nothing is tracing.
nb::object invoke(const Function& function, Interface interface, const nb::args& args,
                  const nb::kwargs& kwargs, SpreadCall* spread = nullptr);

// A call of rowjit.torch of which all but the tensors is known, so that nothing is sorted again.
class PlannedCall {
 public:
  PlannedCall(const Function& function, std::vector<std::string> inputs,
              std::vector<std::string> outputs, nb::handle axis, nb::handle dtype,
              const nb::dict& settings);

  // From the inputs, in their order.
  [[nodiscard]] nb::object results(const nb::args& tensors) const;

 private:
  Call call_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::optional<DType> dtype_;
};

template <Interface From>
nb::object invoke(const Function& function, const nb::args& args, const nb::kwargs& kwargs) {
  return invoke(function, From, args, kwargs);
}

}  // namespace rowjit::python
