// What explain, dump and ops say, for the command and for Python.
#pragma once

#include <string>
#include <vector>

#include "choose/planning.hpp"
#include "codegen/print.hpp"
#include "ops/definition.hpp"
#include "rowjit/pattern.hpp"

namespace rowjit::report {

std::string explanation(const CallPattern& pattern, const Planning& planning, bool as_json);

struct Dump {
  std::string file_name;
  std::string contents;
};

// A kernel's module, for a person to read.
std::string plan_text(const Program& program, const Kernel& kernel);

std::vector<std::string> dump_forms();

// `form` is any of those but ir. Without `allows_several` the pattern must reach one kernel.
std::vector<Dump> dump_kernels(const std::string& form, const CallPattern& pattern,
                               const Planning& planning, bool allows_several);

std::string op_reference(bool as_json);

// One op's entry, with its program.
std::string op_page(const Op& op, bool as_json);

// A list of its operands and settings, with their rules.
std::string rules_text(const OpDefinition& op);

}  // namespace rowjit::report
