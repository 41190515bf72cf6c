// A kernel at any stage of the pipeline.
#include "ops/symbolic.hpp"
#include "report/reports.hpp"
#include "runtime/pipeline.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"

namespace rowjit::report {
namespace {

std::string contents_of(const std::string& form, const Program& program, const Kernel& kernel,
                        const Target& target) {
  if (form == "plan") return plan_text(program, kernel);
  if (form == "cuda") return kernel.source();
  const Compiled compiled = compile(compile_request(kernel, target));
  if (form == "ptx") return compiled.ptx;
  if (compiled.cubin.empty()) {
    fail_environment("NVRTC {} makes no cubin for {}; install one that knows this architecture",
                     compiler_version(), target.arch_name());
  }
  return compiled.cubin;
}

}  // namespace

std::vector<std::string> dump_forms() { return {"cuda", "ir", "plan", "ptx", "cubin"}; }

std::vector<Dump> dump_kernels(const std::string& form, const CallPattern& pattern,
                               const Planning& planning, bool allows_several) {
  const std::vector<Kernel> kernels = generate_all(pattern, planning);
  if (kernels.empty()) fail_input("the outputs are empty, so there is no kernel");
  if (kernels.size() > 1 && !allows_several) {
    fail_input("the shape {} reaches {} kernels; give -o DIRECTORY/ for them",
               to_string(pattern.shape), kernels.size());
  }
  const Program& program = *signature_of(pattern).program;
  std::vector<Dump> dumps(kernels.size());
  parallel_for(kernels.size(), [&](std::size_t i) {
    dumps[i] = {kernels[i].name + (form == "cuda" ? ".cu" : "." + form),
                contents_of(form, program, kernels[i], planning.target)};
  });
  return dumps;
}

}  // namespace rowjit::report
