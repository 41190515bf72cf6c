// What an Op holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "rowjit/op.hpp"

namespace rowjit {

// A result may be off by relative * |exact| + absolute before it is rounded to its dtype.
struct ErrorBound {
  double relative = 0;
  double absolute = 0;
};

// By compute type.
struct Accuracy {
  ErrorBound f32;
  ErrorBound f64;
};

struct Setting {
  std::string name;
  double default_value = 0;
  bool is_flag = false;
};

inline constexpr std::string_view kKeepdim = "keepdim";

struct OpDefinition {
  Program program;
  std::vector<Setting> settings;  // The program's params in their order, then the flags.
  Accuracy accuracy;
};

// The settings of a program that has no flags.
std::vector<Setting> settings_of(const Program& program);

// Reads a Call's arguments, which are stored in the order of its op's operands and settings.
struct CallAccess {
  static const std::optional<Tensor>& tensor(const Call& call, std::size_t operand) {
    return call.tensors_[operand];
  }
  static double setting(const Call& call, std::size_t index) {
    return call.settings_[index].value_or(call.op().definition().settings[index].default_value);
  }
};

}  // namespace rowjit
