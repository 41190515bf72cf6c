// Writes a program's nodes as CUDA expressions, each at the level that it varies on: what is the
// same along a row goes before the loop that needs it, once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "codegen/code.hpp"
#include "ir/expression.hpp"
#include "lower/module.hpp"

namespace rowjit {

// How an operand's columns are spaced.
std::string column_stride(const View& view, std::size_t operand);

class ValueWriter {
 public:
  // Statements go to `kernel`. The values in `keep` stay in registers from one pass to the next. A
  // row has so many `lanes` of each warp.
  ValueWriter(const Signature& signature, const std::vector<View>& views, std::set<NodeId> keep,
              int lanes, Code& kernel);

  // A value that varies along the row is that of element i of the pass being written. Reductions
  // that it depends on must be in the variables that result_name() gives.
  Expression value(NodeId id);

  // The same, evaluated by now, so that its inputs may be overwritten.
  Expression evaluated(NodeId id);

  // What a reduction adds for element i: a value, or two factors as two arguments.
  Expression term_of(NodeId reduction);

  // The term of a rescaled sum, where `pivot` stands in for the maximum.
  Expression provisional_term(const RescaledSum& match, const std::string& pivot);

  // The exponent for a difference from the maximum.
  Expression at_rate(const RescaledSum& match, const Expression& difference);

  // Once the row's maximum is known: corrects the kept exp() of a warp whose own was `warp_max`.
  void rescale_kept_exp(const RescaledSum& match, const std::string& warp_max);

  // The body of the pass being written, and the end of it.
  Code& pass() { return pass_; }
  void close_pass();

  // A whole pass for a sum to which one column alone adds. Only the thread that has it takes part.
  void pick(NodeId sum, NodeId column);

  // Declares a function that gives element i of a value. It keeps nothing for later passes, as it
  // may be called for only some elements.
  void define_function(const std::string& name, NodeId id);

  // Declares a function that gives a value for pick j, and returns its name.
  Expression pick_function(NodeId id);

  // Writes what these values take that is the same along the row.
  void compute_row_values(const std::vector<NodeId>& values);

  // From here on `tile` is a reader's.
  void start_reader(bool is_single);

 private:
  using Operands = std::vector<Expression>;

  [[nodiscard]] std::vector<NodeId> sources_of(NodeId id) const;
  [[nodiscard]] std::vector<NodeId> sources_beyond(
      std::vector<NodeId> nodes, const std::function<bool(const Node&)>& is_within) const;
  [[nodiscard]] bool has_more_picks_than_lanes(const Node& node) const;
  [[nodiscard]] std::string pick_number(const Node& node) const;
  static bool takes_pick_functions(const Node& node);
  Expression from_pick_functions(NodeId id);
  [[nodiscard]] bool keeps_exp(const RescaledSum& match) const;
  [[nodiscard]] bool draws_in_blocks(const Node& draw) const;
  Expression value_without_keeping(NodeId id);
  void end_pass(const std::string& open, const std::string& close);
  Expression compute(NodeId id, const Operands& operands);
  [[nodiscard]] Expression input(const Node& node) const;
  [[nodiscard]] Expression widened(const Node& input, const Expression& loaded) const;
  [[nodiscard]] Expression look_up(const Node& node, const Expression& column) const;
  [[nodiscard]] std::string element_index(std::string_view element) const;
  Expression random_word(NodeId id, const Operands& operands);
  Expression step_to(NodeId column);
  Expression scan(NodeId id, const Operands& operands);
  [[nodiscard]] Expression constant(const Node& node) const;
  Expression divide_by_row_value(NodeId divisor, const Operands& operands);
  Expression name(NodeId id, const Expression& expression);
  Expression for_each_group(NodeId id, const Expression& expression);
  Expression keep(NodeId id, const Expression& expression);

  const Program& program_;
  const Signature& signature_;
  const std::vector<View>& views_;
  View::Addresses addresses_;  // Those of the positions, which follow the leading operand.
  std::set<NodeId> keep_;
  int lanes_;
  Code& kernel_;
  Code pass_;
  Code pick_;  // The body of the function for a pick that is being written.
  std::vector<int> uses_;
  int scans_ = 0;
  int functions_ = 0;
  bool has_one_element_ = false;
  bool is_whole_pass_ = true;           // It goes through a thread's elements from the first on.
  std::map<NodeId, Expression> known_;  // For the rest of the kernel.
  std::map<NodeId, Expression> known_in_pass_;  // Until the pass is closed.
  std::map<NodeId, Expression> provisional_;    // The same.
  std::map<NodeId, Expression> known_for_pick_;
  std::set<NodeId> divisors_;
  std::set<NodeId> steps_;
  std::set<NodeId> draws_;
};

}  // namespace rowjit
