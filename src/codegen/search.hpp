// Writes the parts of a search for a cutoff.
#pragma once

#include <functional>
#include <string>

#include "codegen/code.hpp"
#include "codegen/values.hpp"
#include "schedule/plan.hpp"

namespace rowjit {

class SearchWriter {
 public:
  // It declares the search of this phase.
  SearchWriter(const Program& program, const Plan& plan, std::size_t phase, ValueWriter& values,
               Code& code);

  // What a pass over the tile needs, and several passes can share.
  void prepare_pass(const std::function<void()>& close_pass);

  void write_pass();

  // The loop over the bytes, around the lines that `write_pass` adds.
  void repeat(const std::function<void()>& write_pass);

  [[nodiscard]] std::string result() const { return name_ + ".result()"; }

 private:
  void define(const std::string& function, NodeId id, bool is_stored,
              const std::function<void()>& close_pass);

  const Program& program_;
  const Node& node_;
  std::string name_;
  ValueWriter& values_;
  Code& code_;
  bool keeps_values_;
  bool counts_;  // Whether every weight is 1.
};

}  // namespace rowjit
