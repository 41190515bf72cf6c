// What an Op holds: its operands and settings with their rules, and how to get its program.
#pragma once

#include <bitset>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "rowjit/op.hpp"
#include "support/once_map.hpp"

namespace rowjit {

// A result may be off by relative * |exact| + absolute before it is rounded to its dtype.
struct ErrorBound {
  double relative = 0;
  double absolute = 0;
};

// By compute type.
struct FixedBounds {
  ErrorBound f32;
  ErrorBound f64;
};

// With none, the bound is worked out for each value from the program and its inputs.
using Accuracy = std::optional<FixedBounds>;

// Both ends belong to it.
struct CountRange {
  std::int64_t least = 0;
  std::int64_t most = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] bool has(std::int64_t count) const { return count >= least && count <= most; }
  bool operator==(const CountRange&) const = default;
};

// "1", "at least 1", "at most 2" or "1 to 2".
std::string to_string(const CountRange& range);

struct Operand {
  std::string name;
  std::vector<DType> dtypes;    // That it may have; the last is its default.
  bool has_call_dtype = false;  // All such operands of a call have the same one.
  Extent extent = Extent::element;
  bool is_optional = false;
  CountRange ranks = {};
  CountRange elements = {};
};

struct Setting {
  enum class Kind { real, integer, flag };

  std::string name;
  Kind kind = Kind::real;
  std::optional<Scalar> default_value = {};             // With none, each call must set it.
  std::optional<std::pair<double, double>> range = {};  // Both ends belong to it.
};

inline constexpr std::string_view kKeepdim = "keepdim";

// Where the shape of a call comes from. An operand's follows from that and its extent.
enum class ShapeRule {
  broadcast,  // The inputs' shapes; with no input, the first output's.
  range,      // The settings start, end and step.
};

// What of a call decides its program. Operands are numbered with the inputs first.
struct Choices {
  DType dtype = DType::f32;
  std::bitset<kMaxOperands> operands;
  std::bitset<kMaxSettings> flags;
};

// The program for some choices, and where its operands and params stand in the op.
struct Variant {
  Program program;
  std::vector<std::size_t> operands;
  std::vector<std::size_t> settings;
};

struct OpDefinition {
  std::string name;
  std::string summary;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Setting> settings;
  ShapeRule shape_rule = ShapeRule::broadcast;
  Accuracy accuracy;

  // Gives a program with every output; variant() drops those that a call does not want.
  std::function<Program(const Choices&)> write;

  [[nodiscard]] std::size_t operand_count() const { return inputs.size() + outputs.size(); }
  [[nodiscard]] const Operand& operand(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
  }

  // These refuse an unknown name.
  [[nodiscard]] std::size_t operand_index(std::string_view operand_name) const;
  [[nodiscard]] std::size_t setting_index(std::string_view setting_name) const;

  [[nodiscard]] const Variant& variant(const Choices& choices) const;

 private:
  mutable OnceMap<std::uint64_t, Variant> variants_;
};

// The op of a user's program.
Op op_of(Program program);

// Every legal way to give the op's operands dtypes, each by operand.
std::vector<std::vector<DType>> dtype_combinations(const OpDefinition& op);

double real_value(const Scalar& scalar);

// Nothing for a value that is not whole, or that 64 bits cannot hold.
std::optional<std::int64_t> integer_value(const Scalar& scalar);

// Reads a Call's arguments, which are stored in the order of its op's operands and settings.
struct CallAccess {
  static const std::optional<Tensor>& tensor(const Call& call, std::size_t operand) {
    return call.tensors_[operand];
  }

  static std::span<std::byte> workspace(const Call& call) { return call.workspace_; }

  // Refuses one that has no default and was not set.
  static Scalar setting(const Call& call, std::size_t index);
};

}  // namespace rowjit
